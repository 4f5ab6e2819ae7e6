import numpy as np
import pytest
import torch

from anne import InputError
from anne.models import build_network
from tests.helpers import form_of


def network(name, shape, mean=0.0, deviation=1.0):
    torch.manual_seed(0)
    return build_network(
        name, form_of(shape), 10, torch.tensor(mean), torch.tensor(deviation)
    ).eval()


@pytest.mark.parametrize(
    ("name", "shape", "width"),
    [
        ("mlp", (1,), 128),
        ("small-cnn", (1, 1, 1), 128),
        ("small-cnn", (1, 28, 28), 128),
        ("small-cnn", (3, 7, 130), 128),
        ("preact-resnet18", (1, 9, 12), 512),
        ("vgg19-bn", (3, 64, 64), 4096),
        ("resnet10t", (1, 9, 12), 512),
    ],
)
def test_logits_are_the_head_on_the_features(name, shape, width):
    model, inputs = network(name, shape), torch.randn(3, *shape)
    features = model.features(inputs)
    assert features.shape == (3, width)
    assert torch.equal(model(inputs), model.head(features))


def test_preact_resnet18_has_the_published_size_and_signed_features():
    model = network("preact-resnet18", (3, 32, 32))
    assert sum(weights.numel() for weights in model.parameters()) == 11_171_274
    assert model.features(torch.randn(2, 3, 32, 32)).min() < 0


def test_preact_resnet18_gives_the_features_of_the_authors_network():
    model, random = network("preact-resnet18", (3, 32, 32)).train(), np.random.default_rng(0)
    for layer in model.modules():
        if isinstance(layer, torch.nn.Conv2d):
            layer.weight.data = torch.tensor(
                0.05 * random.standard_normal(layer.weight.shape)
            ).float()
    features = model.features(torch.tensor(random.standard_normal((4, 3, 32, 32))).float())
    assert features[0, :4].tolist() == pytest.approx([1.0154, 0.6656, 1.8726, 0.3993], abs=2e-4)


def test_vgg_has_the_authors_grid_and_start():
    dense = [
        m for m in network("vgg19-bn", (3, 64, 64)).modules() if isinstance(m, torch.nn.Linear)
    ]
    assert [layer.in_features for layer in dense] == [512 * 7 * 7, 4096, 4096]
    for layer in dense:
        assert layer.weight.std().item() == pytest.approx(0.005, rel=0.02) and not layer.bias.any()


def test_the_network_scales_its_own_inputs():
    inputs = torch.randn(5, 4)
    torch.testing.assert_close(
        network("mlp", (4,), 7.0, 20.0)(inputs * 20 + 7), network("mlp", (4,))(inputs)
    )


@pytest.mark.parametrize(
    ("name", "shape", "message"),
    [("small-cnn", (8,), "mlp for feature vectors"), ("vgg", (3, 8, 8), "small-cnn or .* images")],
)
def test_an_unsuitable_model_is_refused(name, shape, message):
    with pytest.raises(InputError, match=message):
        network(name, shape)
