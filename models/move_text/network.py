"""A language model as a policy over the legal moves, and as an unconstrained sampler of moves."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import chess
import numpy as np

from common.deadline import Deadline
from common.errors import OneplyError, require_extra
from common.sampling import sample_index
from models.move_text.decoder import Decoder, TokenIds, count_common_tokens
from models.move_text.text import convert_to_san, is_standard_start
from models.network import Network, UnreadableGameError, ValueArray, convert_policy_to_values
from models.runtime.session import OnnxSession

POSITION_VALUE = 0.5  # A language model has no estimate of its own.
MAX_TOKENS_PER_WORD = 12


class MoveTextNetwork(Network):
    is_single_row = True
    name_suffix = " (policy)"

    def __init__(self, session: OnnxSession, path: Path) -> None:
        """`path` is the original file, of which `session` may run a converted copy."""
        super().__init__(session)
        with require_extra("text"):
            from models.move_text.tokenizer import MoveTokenizer
        self._tokenizer = tokenizer = MoveTokenizer(path)
        self._decoder = Decoder(session, tokenizer.vocabulary_size)
        length_axis = session.inputs["input_ids"].shape[1]
        self._context_length = length_axis if type(length_axis) is int else tokenizer.context_length
        try:
            (row,) = self._decoder.predict_tokens([tokenizer.encode_moves([])], start=0)
        except UnreadableGameError as error:
            raise OneplyError(f"{path} cannot be played: {error}.") from error
        if row.shape[-1] < tokenizer.vocabulary_size:
            raise OneplyError(
                f"{path} predicts {row.shape[-1]} tokens, but its tokenizer has "
                f"{tokenizer.vocabulary_size}. Use the tokenizer.json of this model."
            )

    def evaluate(
        self, board: chess.Board, moves: Sequence[chess.Move], deadline: Deadline | None = None
    ) -> ValueArray:
        if board.has_chess960_castling_rights():
            self.check_chess960_support()
        try:
            policy = self.compute_policy(board, moves, deadline)
        except TimeoutError:
            return np.empty(0)
        return self._check_finite(convert_policy_to_values(policy, POSITION_VALUE))

    def compute_policy(
        self, board: chess.Board, moves: Sequence[chess.Move], deadline: Deadline | None = None
    ) -> ValueArray:
        """Return the log-probability of each move's text, up to a constant."""
        root = board.root()
        if not (is_standard_start(root) and all(board.move_stack)):
            raise UnreadableGameError(
                "a move-text model needs the move history from the standard start position, "
                "which this position lacks"
            )
        words = convert_to_san(root, board.move_stack)
        # Each text is encoded whole, since a token can span the end of the previous move.
        texts = [self._tokenizer.encode_moves([*words, root.san(move)]) for move in moves]
        self._check_length(max(map(len, texts)) - 1)
        return _subtract_extensions(texts, self._score_texts(texts, deadline))

    def sample_words(self, words: Sequence[str], rng: np.random.Generator) -> Iterator[str]:
        """Sample the words that follow `words`, until the end token or the end of the context."""
        ids = self._tokenizer.encode_moves(words)
        self._check_length(len(ids))
        text_index = len(self._tokenizer.decode_ids(ids))
        word_start = len(ids)
        while len(ids) <= self._context_length:
            (row,) = self._decoder.predict_tokens([ids], start=len(ids) - 1)
            token = sample_index(self._check_finite(row[0].clip(-1e4)), 1, rng)
            is_end = token in self._tokenizer.end_ids
            ids += [] if is_end else [token]
            text = self._tokenizer.decode_ids(ids)[text_index:]
            is_overlong = len(ids) - word_start > MAX_TOKENS_PER_WORD
            is_complete = is_end or is_overlong or text[-1:].isspace()
            new_words = text.split()
            incomplete_word = "" if is_complete or not new_words else new_words.pop()
            if new_words or is_overlong:
                text_index, word_start = text_index + len(text) - len(incomplete_word), len(ids)
                yield from new_words or [text]
            if is_end:
                return

    def _check_length(self, token_count: int) -> None:
        if token_count > self._context_length:
            raise UnreadableGameError(
                f"the game is longer than the model's context of {self._context_length} tokens"
            )

    def _score_texts(self, texts: list[list[int]], deadline: Deadline | None) -> ValueArray:
        """Sum the log-probabilities of the tokens that follow the common prefix of `texts`."""
        start = max(min(count_common_tokens(texts), min(map(len, texts)) - 1), 1)
        # Moves that differ only in their last token share a row: that of " N" scores every "Nf3".
        inputs = [tuple(text[start:-1]) for text in texts]
        suffixes: list[TokenIds] = []
        for suffix in sorted(set(inputs), key=len, reverse=True):
            if not any(_starts_with(other, suffix) for other in suffixes):
                suffixes.append(suffix)
        rows = [[*texts[0][:start], *suffix] for suffix in suffixes]
        predictions = self._decoder.predict_tokens(rows, start - 1, deadline)
        scores = []
        for text, suffix in zip(texts, inputs, strict=True):
            index = next(i for i, other in enumerate(suffixes) if _starts_with(other, suffix))
            scores.append(sum(predictions[index][entry] for entry in enumerate(text[start:])))
        return np.array(scores, np.float64)


def _starts_with(ids: TokenIds, prefix: TokenIds) -> bool:
    return ids[: len(prefix)] == prefix


def _subtract_extensions(texts: list[list[int]], scores: ValueArray) -> ValueArray:
    """The probability of the tokens of O-O can include that of O-O-O."""
    fractions = [
        sum(
            np.exp(other_score - score)
            for other, other_score in zip(texts, scores, strict=True)
            if len(other) > len(text) and _starts_with(other, text)
        )
        for text, score in zip(texts, scores, strict=True)
    ]
    return np.asarray(scores + np.log1p(-np.minimum(fractions, 1 - 1e-6)))
