"""torch-geometric's GIN on many small graphs, joined into batches; fixed, they are joined once."""

import torch
import torch_geometric
from torch_geometric.data import Data
from turns import FIXED, Turn

graphs = [
    Data(torch.randn(n, 16), torch.randint(0, n, (2, 3 * n)), y=torch.randn(1, 1))
    for n in torch.randint(10, 40, (4096,)).tolist()
]
loader = torch_geometric.loader.DataLoader(graphs, batch_size=1024, shuffle=True)
if FIXED:
    loader = [batch.to("cuda") for batch in loader]
model = torch_geometric.nn.GIN(16, 256, num_layers=3, out_channels=1).cuda()
optimizer = torch.optim.Adam(model.parameters(), lr=1e-4)
turn = Turn(37, torch.cuda.synchronize)
while turn.done < turn.steps:
    for batch in loader:  # expect: host-work
        batch = batch.to("cuda")
        nodes = model(batch.x, batch.edge_index)
        guess = torch_geometric.nn.global_mean_pool(nodes, batch.batch, batch.num_graphs)
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(guess, batch.y).backward()
        optimizer.step()
        turn.tick()
        if turn.done == turn.steps:
            break
