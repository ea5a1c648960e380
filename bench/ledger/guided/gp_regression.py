"""GPyTorch's exact regression on a few hundred points, which prints its loss now and then."""

import gpytorch
import torch
from turns import Turn

x = torch.linspace(0, 1, 300, device="cuda")
y = torch.sin(6 * x) + 0.2 * torch.randn_like(x)


class Model(gpytorch.models.ExactGP):
    def __init__(self) -> None:
        super().__init__(x, y, gpytorch.likelihoods.GaussianLikelihood())
        self.mean = gpytorch.means.ConstantMean()
        self.kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel())

    def forward(self, at: torch.Tensor) -> gpytorch.distributions.MultivariateNormal:
        return gpytorch.distributions.MultivariateNormal(self.mean(at), self.kernel(at))


model = Model().cuda()
likelihood = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
turn = Turn(150, torch.cuda.synchronize)
for step in range(turn.steps):
    optimizer.zero_grad()
    loss = -likelihood(model(x), y)  # expect: launch-bound, host-work
    loss.backward()
    if step % 25 == 0:
        print(f"{step}: loss {loss.item():.3f}, noise {model.likelihood.noise.item():.3f}")
    optimizer.step()
    turn.tick()
