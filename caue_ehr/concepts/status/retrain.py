"""Trains the built-in reader again: `python -m caue_ehr.concepts.status.retrain DATA`, which `make reader` runs."""

import argparse
import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from caue_ehr.concepts.distilling import centred, load_encoder, main_directions, meant
from caue_ehr.concepts.status.lessons import Lesson, labelled, varied, written_lessons
from caue_ehr.concepts.status.network_inputs import UNKNOWN, KnownWords
from caue_ehr.concepts.status.open_lessons import human_lessons, open_notes
from caue_ehr.concepts.status.status_labels import LABELS
from caue_ehr.concepts.status.teacher import Teacher
from caue_ehr.concepts.status.training import Student, Window, calibrate, train, windows_of
from caue_ehr.concepts.status.weights import WEIGHTS_FILE, Floats, Weights
from caue_ehr.concepts.tagger import Tagger
from caue_ehr.concepts.wordlists import builtin_tables

DIMENSIONS, COMMON_WORDS = 96, 9000
TEACHER_EPOCHS, RULES_SHARE = 3, 0.25
EPOCHS, RATE, VARIANTS, SEED = 20, 8e-3, 2, 0
TEST, DEVELOPMENT = 0, 1
"""Tenths of the lessons. The first is never trained or tuned on, and the second calibrates."""
PIECE = re.compile(r"[^\W\d_]+|[^\w\s]")


def word_vectors(notes: Sequence[Lesson], written: Sequence[Lesson]) -> tuple[list[str], int, Floats]:
    """Cue words, then the words of the lessons and common ones, and their vectors, distilled from the encoder."""
    encoder = load_encoder()
    cues = re.sub("#.*", "", builtin_tables().cues).lower()
    first = list(dict.fromkeys([*UNKNOWN, *PIECE.findall(cues)]))
    counts = Counter(word for own in notes for word in dict.fromkeys(PIECE.findall(own.text.lower())))
    known = encoder.tokenizer.get_vocab()
    common = [word for word in sorted(known, key=known.get) if re.fullmatch("[a-z]+", word)][:COMMON_WORDS]
    spelled = [word for own in written for word in PIECE.findall(own.text.lower()) if word in known or counts[word] > 1]
    repeated = [word for word, count in counts.most_common() if count > 1]
    words = list(dict.fromkeys([*first, *spelled, *repeated, *common]))
    # The encoder's output knows what a word means, and its input table how the word is used.
    table = next(own for name, own in encoder.state_dict().items() if name.endswith("word_embeddings.weight"))
    used = torch.stack(
        [
            table[own or [encoder.tokenizer.unk_token_id]].mean(0)
            for own in encoder.tokenizer(words, add_special_tokens=False).input_ids
        ]
    )
    views = [centred(used), centred(meant(encoder, words))]
    vectors = torch.nn.functional.normalize(main_directions(views, DIMENSIONS))
    vectors[: len(UNKNOWN)] = 0
    return words, len(first), 3 * vectors.numpy()


class Course:
    """The lessons outside the test tenth, as windows. The teacher learns the model's labels and reads the notes."""

    def __init__(self, data: Path, tagger: Tagger) -> None:
        self._tagger, notes = tagger, [own for own in open_notes(data) if own.tenth != TEST]
        self._written = [own for own in written_lessons() if own.tenth != TEST]
        self._notes = [own for own in notes if own.tenth != DEVELOPMENT]
        self._words = word_vectors(notes, self._written)
        self._lexicon = KnownWords(*self._words[:2])
        self._development = self._windows([own for own in notes if own.tenth == DEVELOPMENT])
        torch.manual_seed(SEED)
        self._teacher = Teacher()
        self._teacher.learn(self._epochs(self._windows([*self._notes, *self._written]), TEACHER_EPOCHS, 1), SEED)
        self._read = self._as_taught(self._notes) + 2 * self._windows(self._written)

    def weights(self, human: Sequence[Lesson]) -> Weights:
        """Only the network learns from people's labels, so that it alone is trained again to cross-validate them."""
        epochs = self._epochs(self._read + self._as_taught(human), EPOCHS, VARIANTS)
        torch.manual_seed(SEED)
        student = Student(*self._words)
        train(student, epochs, RATE, SEED)
        calibrate(student, self._development)
        return student.weights()

    def _windows(self, lessons: Sequence[Lesson], every: bool = False) -> list[Window]:
        return windows_of(labelled(lessons, self._tagger), self._tagger.rules, self._lexicon, every)

    def _as_taught(self, lessons: Sequence[Lesson]) -> list[Window]:
        windows = self._windows(lessons, every=True)
        return list(map(_taught, windows, self._teacher.chances(windows)))

    def _epochs(self, fixed: list[Window], count: int, variants: int) -> list[list[Window]]:
        made = self._windows(varied(self._written, self._notes, self._tagger, variants * count, SEED))
        order = np.random.default_rng(SEED).permutation(len(made))
        return [fixed + [made[at] for at in order[epoch::count]] for epoch in range(count)]


def _taught(window: Window, chances_ML: Floats) -> Window:
    """With the teacher's chances, and a share for the rules' answer, among the labels that each mention allows."""
    ruled_ML = np.eye(len(LABELS), dtype=np.float32)[(window.traits[:, -1] - 1) // 2]
    targets_ML = window.targets * ((1 - RULES_SHARE) * chances_ML + RULES_SHARE * ruled_ML + 1e-9)
    return window._replace(targets=targets_ML / targets_ML.sum(axis=1, keepdims=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The folder of public sets that docs/reader.md lists.")
    parser.add_argument("--output", type=Path, default=Path(__file__).with_name(WEIGHTS_FILE))
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    tagger = Tagger.compile()
    weights = Course(arguments.data, tagger).weights(human_lessons(arguments.data))
    arguments.output.write_bytes(weights.content)
    for name, lessons in (("open notes", open_notes(arguments.data)), ("written sentences", written_lessons())):
        test = labelled([own for own in lessons if own.tenth == TEST], tagger)
        for reader, status in (("rules", tagger.rules), ("trained", tagger.with_reader(weights).status)):
            print(json.dumps({"held out": name, "reader": reader, **asdict(status.score(test))}))


if __name__ == "__main__":
    main()
