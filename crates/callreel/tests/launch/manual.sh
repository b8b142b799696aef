#!/usr/bin/env bash
# What comes before the manual's commands when manual.rs runs them.
set -eu
trap 'kill $(jobs -p)' EXIT
trap 'echo "this failed: $BASH_COMMAND" >&2' ERR
# Some blocks start JVMs in the background, which must not outlive a test that was killed.
ulimit -t 900

mkdir stand-ins container
PATH=$PWD/stand-ins:$PATH
real_callreel=$(command -v callreel)
serving=

# Maven needs a repository, so the suite `answering` tests the real one. This runs the same tests.
cat >stand-ins/mvn <<'END'
#!/bin/sh
classes=target/tests:target/good:$H2:$JUNIT/junit4.jar:$JUNIT/hamcrest.jar
JAVA_TOOL_OPTIONS= javac -d target/tests -cp "$classes" src/test/java/shop/*.java &&
  java -cp "$classes" org.junit.runner.JUnitCore shop.ApiTest
END
# No device is attached, so callreel takes the flags and then says that. The suite `android` has a stand-in device.
printf '#!/bin/sh\necho "error: no devices/emulators found" >&2\nexit 1\n' >stand-ins/adb
chmod +x stand-ins/*

# There is no container engine, so the folder `container` stands for the container's /tmp.
docker() {
  local words=("${@/#*:\/tmp\//container/}")
  words=("${words[@]/#\/tmp\/callreel/container/callreel}")
  case $1 in
    inspect) echo "$PID" ;;
    cp) cp "${words[1]/#callreel/$real_callreel}" "${words[2]}" ;;
    exec)
      words=("${words[@]/#\/tmp\//container/}")
      [ "${words[2]}" != -- ] || words=("${words[@]:1}")
      "${words[@]:2}"
      ;;
    *) return 1 ;;
  esac
}
kubectl() { docker "$@"; }

end_serving() {
  [ -n "$serving" ] || return 0
  kill "$serving"
  serving=
  until "$real_callreel" ctl "$PID" status --json | grep -q '"state": *"idle"'; do sleep 0.1; done
}
end_of_page() { end_serving; }

# `view` and `serve` run until they are ended. One that the next command connects to lasts to the end of its page.
callreel() {
  local url refusal
  case "$*" in
    view\ * | serve\ *)
      read -r url < <(BROWSER=true exec "$real_callreel" "$@")
      serving=$!
      [[ $url == http://127.0.0.1:* ]]
      [[ $* == *--ddms* ]] || end_serving
      ;;
    *--android*)
      refusal=$("$real_callreel" "$@" 2>&1) && return 1
      [[ $refusal == *device* && $refusal != *Usage* ]]
      ;;
    *) "$real_callreel" "$@" ;;
  esac
}
