import kotlinx.coroutines.*
import kotlinx.coroutines.channels.Channel

suspend fun fetch(order: Int): Int {
    delay(if (order == 17) 600 else 10)
    return order
}

fun render(order: Int) = (0..20_000).fold(order) { sum, step -> sum xor step }

suspend fun handle(order: Int): Int = render(fetch(order))

/** These two have no state of their own. */
suspend fun route(order: Int) = handle(order)

suspend fun nap() = delay(50)

suspend fun descend(depth: Int) {
    nap()
    if (depth > 0) descend(depth - 1)
    yield()
}

suspend fun fail() {
    yield()
    throw IllegalStateException()
}

suspend fun hang() {
    delay(600_000)
    render(0)
}

suspend fun drain(numbers: Channel<Int>): Long {
    var sum = 0L
    for (number in numbers) sum += number
    return sum
}

fun main(arguments: Array<String>) = runBlocking {
    CoroutineScope(Dispatchers.Default).launch { hang() }
    (1..40).map { async(Dispatchers.Default) { route(it) } }.awaitAll()
    descend(3)
    runCatching { fail() }
    val numbers = Channel<Int>()
    val sum = async { drain(numbers) }
    repeat(arguments[0].toInt()) { numbers.send(it) }
    numbers.close()
    println(sum.await())
}
