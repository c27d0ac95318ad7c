import pytest
import torch

from caue_ehr.errors import CaueError
from caue_ehr.recipes.paper.bert import SnippetBert
from caue_ehr.recipes.paper.pretrained import fetch_bert


def test_vectors_masked_losses_and_gradients_equal_one_padded_pass(tiny_bert):
    torch.manual_seed(0)
    language_model, _ = fetch_bert(str(tiny_bert))
    encoder = SnippetBert(language_model, 6)
    tokens, lengths = torch.randint(5, 40, (5, 26)), torch.tensor([4, 26, 11, 25, 3])
    attended = torch.arange(26) < lengths[:, None]
    answers = torch.where((torch.rand(5, 26) < 0.3) & attended, torch.randint(5, 40, (5, 26)), -1)

    vectors, losses, counts = encoder(tokens, lengths, answers)
    labels = answers.masked_fill(answers < 0, -100)
    plain = language_model(input_ids=tokens, attention_mask=attended, labels=labels, output_hidden_states=True)
    plain_vectors = encoder.projection(plain.hidden_states[-1][:, 0])

    torch.testing.assert_close(vectors, plain_vectors)
    torch.testing.assert_close(losses.sum() / counts.sum(), plain.loss)
    torch.testing.assert_close(
        torch.autograd.grad(vectors.mean() + losses.sum() / counts.sum(), list(encoder.parameters())),
        torch.autograd.grad(plain_vectors.mean() + plain.loss, list(encoder.parameters())),
    )


def test_mixed_precision_stays_near_full_precision(tiny_bert):
    encoder = SnippetBert(fetch_bert(str(tiny_bert))[0], 6)
    tokens, lengths = torch.arange(5, 45).view(2, 20), torch.tensor([20, 9])
    full = encoder(tokens, lengths)[0]
    encoder.mixed_precision = True
    mixed = encoder(tokens, lengths)[0]
    assert not torch.equal(mixed, full)
    torch.testing.assert_close(mixed, full, atol=0.05, rtol=0)


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(CaueError, match=f"{tmp_path} holds no encoder"):
        fetch_bert(str(tmp_path))
