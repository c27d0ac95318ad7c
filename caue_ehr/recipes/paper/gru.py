"""CAUE-GRU's snippet encoder."""

from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence

from caue_ehr.recipes.paper.recurrence import last_states
from caue_ehr.training.transfer import send


class SnippetGRU(nn.Module):
    """One bidirectional layer, with half of the dimensions each way. Padding never changes a snippet's vector."""

    def __init__(self, word_vectors: Tensor, dimensions: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.words = nn.Embedding.from_pretrained(word_vectors.clone(), freeze=False)
        self.gru = nn.GRU(word_vectors.shape[1], dimensions // 2, batch_first=True, bidirectional=True)
        self.dropout = nn.Dropout(dropout)

    def forward(self, tokens_BT: Tensor, lengths_B: Tensor) -> Tensor:
        """`lengths_B` stays on the CPU, where cuDNN wants it. Every length is at least 1."""
        if tokens_BT.is_cuda:
            # Sorted here, because packing would wait for the GPU while it copied its own order there.
            lengths_B, order_B = lengths_B.sort(descending=True)
            words_BTW = self.words(tokens_BT[send(order_B, tokens_BT.device)])
            states_2BH = self.gru(pack_padded_sequence(words_BTW, lengths_B, batch_first=True))[1]
            states_BD = states_2BH.transpose(0, 1).flatten(1)[send(order_B.argsort(), tokens_BT.device)]
        else:
            states_BD = last_states(self.gru, self.words, tokens_BT, lengths_B)
        snippets_BD: Tensor = self.dropout(states_BD)
        return snippets_BD
