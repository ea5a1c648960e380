"""Stock training of published architectures, in fp32 and mixed precision. It has no race.

`real_models.py PART` runs one part of the list; the weights are random.
"""

import sys
import traceback

import torch

PARTS = 7
BATCH = 16


def images(size=224):
    return torch.randn(BATCH, 3, size, size, device="cuda")


def mean_of(output):
    if isinstance(output, torch.Tensor):
        return output.float().square().mean()
    values = output.values() if hasattr(output, "values") else output
    return sum(mean_of(v) for v in values if isinstance(v, torch.Tensor) and v.requires_grad)


def vision(name):
    import torchvision

    detects = "rcnn" in name or name.startswith(("retina", "ssd"))
    backbone = detects or name.startswith(("deeplab", "fcn"))
    options = {"weights_backbone": None} if backbone else {}
    model = torchvision.models.get_model(name, weights=None, **options)
    if not detects:
        return model, (images(),), {}
    box = torch.tensor([[20.0, 30, 150, 180]], device="cuda")
    target = {"boxes": box, "labels": torch.ones(1, dtype=torch.int64, device="cuda")}
    return model, (list(images()[:2]), [target] * 2), {}


def from_timm(name):
    import timm

    return timm.create_model(name), (images(),), {}


def language(name):
    import transformers

    config = transformers.AutoConfig.for_model(name)
    small = {"num_hidden_layers": 2, "hidden_size": 512, "num_attention_heads": 8}
    small |= {"num_key_value_heads": 8, "intermediate_size": 1024, "head_dim": 64}
    small |= {"decoder_layers": 2, "num_decoder_layers": 2, "decoder_attention_heads": 8}
    for key, value in small.items():
        if getattr(config, key, None) and name != "distilbert":
            setattr(config, key, value)
    if getattr(config, "layer_types", None):
        config.layer_types = config.layer_types[:2]
    tokens = torch.randint(5, 1000, (8, 128), device="cuda")
    decoder = {"decoder_input_ids": tokens} if config.is_encoder_decoder else {}
    return transformers.AutoModel.from_config(config), (tokens,), decoder


NAMES = {
    vision: "resnet50 resnext50_32x4d wide_resnet50_2 vgg11_bn densenet121 mobilenet_v2 "
    "mobilenet_v3_large efficientnet_b0 regnet_y_400mf shufflenet_v2_x1_0 squeezenet1_1 "
    "mnasnet1_0 convnext_tiny swin_t fasterrcnn_resnet50_fpn retinanet_resnet50_fpn "
    "deeplabv3_resnet50 fcn_resnet50",
    from_timm: "resnet26d seresnet50 resnest14d vit_small_patch16_224 deit_tiny_patch16_224 "
    "efficientnetv2_rw_t ghostnet_100 mixer_s32_224 poolformer_s12 repvgg_a2 dla34 cspresnet50 "
    "levit_128s",
    language: "bert roberta distilbert albert electra gpt2 llama mistral qwen2 gpt_neox t5",
}
MODELS = [(make, name) for make, names in NAMES.items() for name in names.split()]


def train(make, name):
    with torch.device("cuda"):
        model, arguments, options = make(name)
    model.cuda().train()
    for dtype, kind in [(torch.float32, torch.optim.SGD), (torch.bfloat16, torch.optim.AdamW)]:
        optimizer = kind(model.parameters(), lr=1e-6)
        for _ in range(2):
            optimizer.zero_grad()
            with torch.autocast("cuda", dtype, enabled=dtype != torch.float32):
                loss = mean_of(model(*arguments, **options))
            loss.backward()
            optimizer.step()


share, failed = len(MODELS) // PARTS, False
for make, name in MODELS[int(sys.argv[1]) * share :][:share]:
    try:
        train(make, name)
        print("trained:", name, flush=True)
    except Exception:
        traceback.print_exc()
        failed = True
    torch.cuda.empty_cache()
sys.exit(failed)
