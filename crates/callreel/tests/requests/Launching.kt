import com.sun.net.httpserver.HttpServer
import java.net.InetSocketAddress
import java.net.URI
import kotlin.system.exitProcess
import kotlinx.coroutines.*

fun beforeDelay() {}

fun afterDelay() {}

fun elsewhere() {}

suspend fun fetch() {
    beforeDelay()
    delay(20)
    afterDelay()
    withContext(Dispatchers.IO) { elsewhere() }
}

/** Two requests at once launch as many coroutines as their paths have characters. */
fun main() {
    val server = HttpServer.create(InetSocketAddress("127.0.0.1", 0), 0)
    server.executor = java.util.concurrent.Executors.newCachedThreadPool()
    server.createContext("/") { exchange ->
        runBlocking { exchange.requestURI.path.map { launch(Dispatchers.Default) { fetch() } }.joinAll() }
        exchange.sendResponseHeaders(200, -1)
        exchange.close()
    }
    server.start()
    val get = { path: String -> URI("http://127.0.0.1:${server.address.port}$path").toURL().openStream().close() }
    listOf("/few", "/somewhat-more").map { Thread { get(it) }.apply { start() } }.forEach { it.join() }
    exitProcess(0)
}
