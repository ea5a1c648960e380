"""transformers' BART, rewarded with chrF that two processes work out; fixed, twelve do."""

import multiprocessing

import sacrebleu
import torch
import transformers
from turns import FIXED, Turn


def reward(sample: list[int], reference: list[int]) -> float:
    said, wanted = (" ".join(f"w{token}" for token in text) for text in (sample, reference))
    return sacrebleu.sentence_chrf(said, [wanted], word_order=2).score / 100


with multiprocessing.get_context("fork").Pool(12 if FIXED else 2) as pool:
    config = transformers.BartConfig(
        vocab_size=2000,
        d_model=512,
        encoder_layers=2,
        decoder_layers=2,
        encoder_ffn_dim=2048,
        decoder_ffn_dim=2048,
    )
    model = transformers.BartForConditionalGeneration(config).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
    turn = Turn(18, torch.cuda.synchronize)
    for step in range(turn.steps):
        source, target = torch.randint(4, 2000, (2, 64, 96))
        output = model(input_ids=source.cuda(), labels=target.cuda())
        policy = torch.distributions.Categorical(logits=output.logits)
        samples = policy.sample()
        pairs = list(zip(samples.tolist(), target.tolist(), strict=True))
        scores = pool.starmap(reward, pairs)  # expect: input-wait
        rewards = torch.tensor(scores, device="cuda")
        gain = ((rewards - rewards.mean()) * policy.log_prob(samples).mean(1)).mean()
        (output.loss - gain).backward()
        optimizer.step()
        optimizer.zero_grad()
        if step % 5 == 0:
            print(f"step {step}: reward {rewards.mean().item():.3f}")
        turn.tick()
