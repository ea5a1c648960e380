"""Flax NNX on batches that a slow HTTP server hands out; fixed, threads ask for them ahead."""

import http.server
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import optax
from flax import nnx
from turns import FIXED, Turn


class Store(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        time.sleep(0.012)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(bytes(8192))

    def log_message(self, *_: object) -> None:
        pass


def fetch(number: int) -> np.ndarray:
    address = f"http://127.0.0.1:{server.server_port}/{number}"
    with urllib.request.urlopen(address) as reply:  # expect: input-wait
        return np.frombuffer(reply.read(), np.uint8)


@nnx.jit
def train(model: nnx.Module, optimizer: nnx.Optimizer, tokens: jax.Array) -> jax.Array:
    loss, slopes = nnx.value_and_grad(lambda model: (model(tokens) ** 2).mean())(model)
    optimizer.update(model, slopes)
    return loss


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Store)
threading.Thread(target=server.serve_forever, daemon=True).start()
seeds = nnx.Rngs(0)
model = nnx.Sequential(
    nnx.Embed(256, 4096, rngs=seeds), nnx.Linear(4096, 4096, rngs=seeds), nnx.gelu
)
optimizer = nnx.Optimizer(model, optax.adam(1e-4), wrt=nnx.Param)
loss = None
turn = Turn(60, lambda: jax.block_until_ready(loss))
with ThreadPoolExecutor(6) as pool:
    ahead = [pool.submit(fetch, number) for number in range(6 * FIXED)]
    for step in range(turn.steps):
        if FIXED:
            ahead.append(pool.submit(fetch, step))
        loss = train(model, optimizer, ahead.pop(0).result() if FIXED else fetch(step))
        turn.tick()
