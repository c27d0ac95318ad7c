import pytest
import torch

from caue_ehr.recipes.paper.gru import SnippetGRU


def one_at_a_time(encoder, tokens, lengths):
    states = [encoder.gru(encoder.words(row[None, :length]))[1] for row, length in zip(tokens, lengths, strict=True)]
    return torch.stack([state.flatten() for state in states])


def gradients(encoder, snippets, direction):
    return torch.autograd.grad((snippets * direction).sum(), list(encoder.parameters()))


@pytest.mark.parametrize("update_bias", [0.0, 5.0], ids=["gradient fades", "gradient lasts"])
@pytest.mark.parametrize("lengths", [[1], [3, 7, 1, 7], [150, 33, 64, 2, 97]])
def test_vectors_and_gradients_equal_torchs_gru(lengths, update_bias):
    torch.manual_seed(0)
    encoder = SnippetGRU(torch.randn(40, 6), 10)
    with torch.no_grad():
        encoder.gru.bias_hh_l0[5:10] += update_bias
    tokens, lengths = torch.randint(40, (len(lengths), max(lengths))), torch.tensor(lengths)
    direction = torch.randn(len(lengths), 10)

    fast, plain = encoder(tokens, lengths), one_at_a_time(encoder, tokens, lengths)

    torch.testing.assert_close(fast, plain)
    torch.testing.assert_close(gradients(encoder, fast, direction), gradients(encoder, plain, direction))


def test_padding_does_not_change_a_vector():
    torch.manual_seed(0)
    encoder = SnippetGRU(torch.randn(40, 6), 10)
    alone = encoder(torch.tensor([[4, 9, 2]]), torch.tensor([3]))
    padded = encoder(torch.tensor([[4, 9, 2, 7, 7], [1, 2, 3, 4, 5]]), torch.tensor([3, 5]))
    torch.testing.assert_close(padded[:1], alone)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_cudnn_gives_the_cpus_vectors():
    torch.manual_seed(0)
    encoder = SnippetGRU(torch.randn(40, 6), 10)
    tokens, lengths = torch.randint(40, (4, 50)), torch.tensor([50, 3, 20, 1])
    on_cpu = encoder(tokens, lengths)
    torch.testing.assert_close(encoder.cuda()(tokens.cuda(), lengths).cpu(), on_cpu, atol=2e-3, rtol=0)
