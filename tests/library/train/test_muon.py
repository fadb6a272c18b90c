import pytest
import torch

from popcat.train.muon import orthogonalised


@pytest.mark.parametrize("shape", [(16, 16), (64, 576), (128, 32)])
def test_an_update_keeps_its_directions_and_gets_singular_values_near_1(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    matrix = left * torch.logspace(0, -1.5, min(shape)) @ right
    in_its_own_basis = left.T @ orthogonalised(matrix) @ right.T
    values = in_its_own_basis.diagonal()
    assert 0.6 < values.min() <= values.max() < 1.25 and (in_its_own_basis - values.diag()).abs().max() < 0.01
