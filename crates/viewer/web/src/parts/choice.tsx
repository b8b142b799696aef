interface ChoiceProps<T extends string> {
  label: string;
  options: readonly (readonly [value: T, title: string])[];
  value: T;
  onChoose: (value: T) => void;
}

/** Buttons of which one is pressed. With nothing to choose from it draws nothing. */
export function Choice<T extends string>({ label, options, value, onChoose }: ChoiceProps<T>) {
  if (options.length < 2) return null;
  return (
    <fieldset class="choice" aria-label={label}>
      {options.map(([option, title]) => (
        <button key={option} type="button" aria-pressed={option === value} onClick={() => onChoose(option)}>
          {title}
        </button>
      ))}
    </fieldset>
  );
}
