"""transformers' RoBERTa serves batches that never fill before their deadline; fixed, they do."""

import contextlib
import queue
import threading
import time
from concurrent.futures import Future

import numpy as np
import torch
import transformers
from turns import FIXED, Turn

CLIENTS, PASSAGES, LENGTH, VOCABULARY = 8, 16, 192, 8000
LARGEST_BATCH, DEADLINE_S = CLIENTS if FIXED else 32, 0.025
Request = tuple[np.ndarray, Future[list[int]]]
requests: queue.Queue[Request] = queue.Queue()


def client() -> None:
    pairs = np.random.randint(3, VOCABULARY, (PASSAGES, LENGTH))
    pairs[::2, -20:] = config.pad_token_id
    while True:
        answer: Future[list[int]] = Future()
        requests.put((pairs, answer))
        answer.result()


def next_batch() -> list[Request]:
    batch = [requests.get()]
    deadline = time.monotonic() + DEADLINE_S
    with contextlib.suppress(queue.Empty):
        while len(batch) < LARGEST_BATCH:
            left = max(deadline - time.monotonic(), 0)
            batch.append(requests.get(timeout=left))  # expect: input-wait
    return batch


@torch.inference_mode()
def serve(batch: list[Request]) -> None:
    tokens = torch.from_numpy(np.concatenate([pairs for pairs, _ in batch])).cuda()
    scores = model(input_ids=tokens, attention_mask=tokens != config.pad_token_id).logits
    orders = scores.view(len(batch), PASSAGES).argsort(descending=True).tolist()
    for (_, answer), order in zip(batch, orders, strict=True):
        answer.set_result(order)


config = transformers.RobertaConfig(vocab_size=VOCABULARY, num_hidden_layers=6, num_labels=1)
with torch.device("cuda"):
    model = transformers.RobertaForSequenceClassification(config).half().eval()
for _ in range(CLIENTS):
    threading.Thread(target=client, daemon=True).start()
turn = Turn(60, torch.cuda.synchronize)
for _ in range(turn.steps):
    serve(next_batch())
    turn.tick()
