"""sentence-transformers' embeddings, matched by scikit-learn; fixed, by the GPU."""

import random
import tempfile

import sentence_transformers
import sklearn.metrics
import tokenizers
import torch
import transformers
from turns import FIXED, Turn

words = ["".join(random.choices("abcdefgh", k=4)) for _ in range(500)]
pieces = tokenizers.BertWordPieceTokenizer()
pieces.train_from_iterator(words, vocab_size=1000, show_progress=False)
with tempfile.TemporaryDirectory() as folder:
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer.from_str(pieces.to_str()), pad_token="[PAD]"
    ).save_pretrained(folder)
    config = transformers.BertConfig(
        vocab_size=1000, hidden_size=384, num_hidden_layers=3, intermediate_size=1536
    )
    transformers.BertModel(config).save_pretrained(folder)
    model = sentence_transformers.SentenceTransformer(folder, device="cuda", local_files_only=True)
corpus = torch.randn(20_000, 384)
on_device = corpus.cuda()
turn = Turn(30, torch.cuda.synchronize)
for _ in range(turn.steps):
    queries = [" ".join(random.choices(words, k=random.randint(4, 20))) for _ in range(24)]
    if FIXED:
        vectors = model.encode(queries, convert_to_tensor=True)
        best = sentence_transformers.util.cos_sim(vectors, on_device).argmax(1).tolist()
    else:
        vectors = model.encode(queries)
        scores = sklearn.metrics.pairwise.cosine_similarity(vectors, corpus)  # expect: host-work
        best = scores.argmax(1).tolist()
    turn.tick()
