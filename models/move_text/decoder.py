"""Runs a causal language model, with whichever optional inputs its export has."""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from common.deadline import Deadline
from models.network import UnreadableGameError
from models.runtime.session import OnnxSession, Tensors, format_cause

PAST_PREFIX, PRESENT_PREFIX = "past_key_values.", "present."
INPUT_NAMES = {"input_ids", "attention_mask", "position_ids", "use_cache_branch"}
MAX_BATCH_BYTES = 256 * 2**20  # A batch with larger outputs is divided.

TokenIds = Sequence[int]


class Decoder:
    """Keeps the keys and values of the last text, so that a game's moves are read only once."""

    def __init__(self, session: OnnxSession, vocabulary_size: int) -> None:
        self._session, self._vocabulary_size = session, vocabulary_size
        self._empty_past: Tensors = {  # Each [batch, heads, tokens, head width]
            name: np.zeros((1, arg.shape[1], 0, arg.shape[3]), np.float32)
            for name, arg in session.inputs.items()
            if name.startswith(PAST_PREFIX)
        }
        # The cached branch of a merged decoder takes one token only.
        self._uses_cache = bool(self._empty_past) and "use_cache_branch" not in session.inputs
        self._cache: tuple[TokenIds, Tensors] = ((), self._empty_past)  # Replaced, never mutated.

    @staticmethod
    def matches_signature(session: OnnxSession) -> bool:
        def is_past(name: str) -> bool:
            return name.replace(PAST_PREFIX, PRESENT_PREFIX) in session.outputs and [
                type(axis) for axis in session.inputs[name].shape[1::2]
            ] == [int, int]

        return (
            "input_ids" in session.inputs
            and len(session.inputs["input_ids"].shape) == 2
            and "logits" in session.outputs
            and len(session.outputs["logits"].shape) in (0, 3)  # 0: not recorded.
            and all(name in INPUT_NAMES or is_past(name) for name in session.inputs)
        )

    def predict_tokens(
        self, rows: Sequence[TokenIds], start: int, deadline: Deadline | None = None
    ) -> list[NDArray[np.float32]]:
        """Return the log-probabilities that follow each token of each row, from index `start`.

        The rows must be equal before `start`. Raise TimeoutError if `deadline` expires.
        """
        cached_ids, past = self._cache
        offset = min(count_common_tokens([cached_ids, rows[0]]), start)
        past = {name: array[:, :, :offset] for name, array in past.items()}
        if self._uses_cache and offset < start and len(rows) > 1:
            _, past = self._run_batch([rows[0][:start]], offset, past, deadline)
            offset = start
        row_bytes = 4 * self._vocabulary_size * (max(map(len, rows)) - offset)
        row_bytes += 2 * sum(array.nbytes for array in past.values())
        batch_size = self._session.fixed_batch_size or max(MAX_BATCH_BYTES // row_bytes, 1)
        results = []
        for index in range(0, len(rows), batch_size):
            batch = rows[index : index + batch_size]
            logits, _ = self._run_batch(batch, offset, past, deadline)
            results += [
                _compute_log_softmax(row_logits[start - offset : len(row) - offset])
                for row, row_logits in zip(batch, logits, strict=False)
            ]
        return results

    def _run_batch(
        self, rows: Sequence[TokenIds], offset: int, past: Tensors, deadline: Deadline | None
    ) -> tuple[NDArray[np.float32], Tensors]:
        """Return the logits from index `offset`, and the keys and values of the first row."""
        length = max(map(len, rows))
        # Padding on the right needs no mask, since no token attends to a later one.
        ids = np.array([[*row[offset:], *[0] * (length - len(row))] for row in rows])
        feeds = {
            "input_ids": ids,
            "attention_mask": np.ones((len(rows), length), np.int64),
            "position_ids": np.broadcast_to(np.arange(offset, length), ids.shape),
            "use_cache_branch": np.array([False]),
            **{name: array.repeat(len(rows), axis=0) for name, array in past.items()},
        }
        try:
            runs = self._session.run([{n: feeds[n] for n in self._session.inputs}], deadline)
        except Exception as error:  # Such as a context that is shorter than config.json states.
            raise UnreadableGameError(f"the model failed ({format_cause(error)})") from error
        if not runs:
            raise TimeoutError
        if self._uses_cache:
            past = {n: runs[0][n.replace(PAST_PREFIX, PRESENT_PREFIX)][:1].copy() for n in past}
            self._cache = (tuple(rows[0]), past)
        return runs[0]["logits"], past


def count_common_tokens(rows: Sequence[TokenIds]) -> int:
    columns = zip(*rows, strict=False)
    return sum(1 for _ in takewhile(lambda column: len(set(column)) == 1, columns))


def _compute_log_softmax(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    shifted = logits.astype(np.float32) - logits.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))
