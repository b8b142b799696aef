// A clerk that idles, makes 500 orders, and then blocks while the main isolate makes as many as the argument says.

import 'dart:io';
import 'dart:isolate';

import 'shop.dart';

Future<void> blockingClerk(SendPort blocks) async {
  await Future<void>.delayed(Duration(milliseconds: 2500));
  for (var number = 0; number < 500; number++) {
    refund(number);
  }
  blocks.send(null);
  sleep(Duration(seconds: 15));
}

Future<void> main(List<String> arguments) async {
  final (blocked, ended) = (ReceivePort(), ReceivePort());
  await Isolate.spawn(
    blockingClerk,
    blocked.sendPort,
    debugName: 'clerk',
    onExit: ended.sendPort,
  );
  await blocked.first;
  work(int.parse(arguments[0]), sell);
  await ended.first;
}
