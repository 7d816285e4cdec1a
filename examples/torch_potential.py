"""Molecular dynamics with a PyTorch potential, whose graph is built without leaving the GPU.

lanewise finds the edges and does not differentiate. So it is given detached positions, and the
edges' vectors are computed again in PyTorch, where forces (and stress, through the cell) come from
autograd. The potential here is Lennard-Jones; a learned one takes the same inputs.
"""

import torch

import lanewise as lw

CUTOFF = 2.5
SKIN = 0.3
TIME_STEP = 0.002


def potential(vectors: torch.Tensor) -> torch.Tensor:
    """The energy of edges that are listed once each. Those in the skin add nothing."""
    inverse_sixth = vectors.square().sum(1).clamp(max=CUTOFF**2) ** -3
    at_cutoff = CUTOFF**-12 - CUTOFF**-6
    return 4 * (inverse_sixth.square() - inverse_sixth - at_cutoff).sum()


def energy_and_forces(
    graph: lw.VerletList, positions: torch.Tensor, cell: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    i, j, shifts = graph.update(positions, cell)
    tracked = positions.detach().requires_grad_()
    energy = potential(tracked[j] - tracked[i] + (shifts[:, :, None] * cell).sum(1))
    (gradient,) = torch.autograd.grad(energy, tracked)
    return energy.detach(), -gradient


def simulate(device: str, side: int, steps: int) -> list[float]:
    """Run a warm face-centred crystal of side**3 cubes, and return each step's total energy."""
    torch.manual_seed(1)
    constant = 1.6
    corners = torch.cartesian_prod(*[torch.arange(float(side))] * 3)
    basis = torch.tensor([[0, 0, 0], [0, 0.5, 0.5], [0.5, 0, 0.5], [0.5, 0.5, 0]])
    positions = ((corners[:, None] + basis).reshape(-1, 3) * constant).to(device)
    cell = torch.eye(3, device=device) * (side * constant)
    velocities = torch.randn_like(positions)

    graph = lw.VerletList(CUTOFF, SKIN, half=True)
    _, forces = energy_and_forces(graph, positions, cell)
    totals = []
    for _ in range(steps):
        velocities += forces * (TIME_STEP / 2)
        positions += velocities * TIME_STEP
        energy, forces = energy_and_forces(graph, positions, cell)
        velocities += forces * (TIME_STEP / 2)
        totals.append(energy + velocities.square().sum() / 2)
    print(f"{len(positions)} atoms on {device}: {steps} steps needed {graph.builds} searches")
    return [float(total) for total in torch.stack(totals).cpu()]


if __name__ == "__main__":
    energies = simulate("cuda" if torch.cuda.is_available() else "cpu", side=12, steps=200)
    print(f"total energy: {energies[0]:.1f} at first, {energies[-1]:.1f} at last")
