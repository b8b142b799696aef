// Two isolates that compute and allocate. The argument is how many orders each one makes.

import 'dart:isolate';

class Order {
  final int number;
  Order(this.number);
}

Object? kept;

@pragma('vm:never-inline')
int fib(int n) => n < 2 ? n : fib(n - 1) + fib(n - 2);

// A deep stack takes several slots of the VM's ring, so few orders fill it.
@pragma('vm:never-inline')
int descend(int depth, void Function() action) {
  if (depth > 0) return descend(depth - 1, action) + 1;
  action();
  return 0;
}

@pragma('vm:never-inline')
void sell(int number) => kept = Order(number);

@pragma('vm:never-inline')
void refund(int number) => kept = Order(-number);

void work(int orders, void Function(int) make) {
  for (var number = 0; number < orders; number++) {
    descend(100, () => make(number));
    fib(22);
  }
}

void clerk(int orders) {
  work(orders, refund);
  descend(300, () => fib(36));
}

Future<void> main(List<String> arguments) async {
  final orders = int.parse(arguments[0]);
  final ended = ReceivePort();
  await Isolate.spawn(
    clerk,
    orders,
    debugName: 'clerk',
    onExit: ended.sendPort,
  );
  print('working');
  work(orders, sell);
  await ended.first;
  print('done');
}
