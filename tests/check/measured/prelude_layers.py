# ruff: noqa: F401 - the statements use these
import torch
import torch.nn.functional as F
import torchvision
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pack_sequence, pad_packed_sequence
from torchvision import transforms
from torchvision.transforms import v2

dev = torch.device("cuda")
v = torch.rand(8, device=dev)
mat = torch.rand(8, 8, device=dev)
loss = v.mean()
image = torch.rand(3, 8, 8, device=dev)
boxes = torch.tensor([[0.0, 0.0, 4.0, 4.0]] * 8, device=dev)
idx = torch.arange(8, device=dev)
pairs = torch.stack([idx, idx])
lengths = torch.full((8,), 2)
device_lengths = lengths.to(dev)
targets = torch.ones(8, 2, dtype=torch.long, device=dev)
scores = torch.rand(8, 8, 4, device=dev).log_softmax(2)
packed = pack_padded_sequence(mat, lengths, enforce_sorted=False)
in_order = pack_padded_sequence(mat, lengths)
ctc = nn.CTCLoss()
gaussian = nn.GaussianNLLLoss()
entropy = nn.CrossEntropyLoss()
norm = nn.BatchNorm1d(8).to(dev)
cumulative = nn.BatchNorm1d(8, momentum=None).to(dev)
attention = nn.MultiheadAttention(8, 2).to(dev)
encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 8), 1).to(dev)
decoder = nn.TransformerDecoder(nn.TransformerDecoderLayer(8, 2, 8), 1).to(dev)
transformer = nn.Transformer(8, 2, 1, 1, 8).to(dev)
causal = nn.Transformer.generate_square_subsequent_mask(8, device=dev)
bag = nn.EmbeddingBag(8, 8).to(dev)
normalize = transforms.Normalize([0.5] * 3, [0.5] * 3)
normalize_v2 = v2.Normalize([0.5] * 3, [0.5] * 3)
to_pil = transforms.ToPILImage()
optimizer = torch.optim.SGD(norm.parameters(), lr=0.1)
plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer)
schedule = torch.optim.lr_scheduler.StepLR(optimizer, 10)
Tensor = torch.cuda.FloatTensor


def occupy():
    torch.cuda._sleep(60_000_000)


def drain():
    torch.cuda.synchronize()
