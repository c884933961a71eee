"""A drills file as a quiz. The first attempt at each drill is the one that counts."""

from pathlib import Path

import chess
import chess.pgn
from aiohttp import web
from pydantic import BaseModel

from common.errors import OneplyError
from common.fen import push_uci_move
from common.pgn import read_entries
from oneply.output import print_warning
from oneply.web.analysis_api import format_comments
from oneply.web.positions import Json, serialize_move, serialize_position


class DrillAttempt(BaseModel):
    uci: str | None  # None asks for the solution, which counts as a wrong answer.


def read_drills(path: Path) -> list[chess.pgn.Game]:
    """Skip each invalid game with a warning. Raise OneplyError if no drill remains."""
    drills = []
    for entry in read_entries(path):
        if entry.error:
            print_warning(entry.error)
        elif entry.game and not ("FEN" in entry.game.headers or "Drill" in entry.game.headers):
            print_warning(f"{entry.location} has neither a FEN tag nor a Drill tag.")
        elif entry.game and not next(iter(entry.game.mainline_moves()), None):
            print_warning(f"{entry.location} has no solution move.")
        elif entry.game:
            drills.append(entry.game)
    if not drills:
        raise OneplyError(f"{path} contains no drills. Expected the output of `oneply drills`.")
    return drills


class DrillsApi:
    def __init__(self, app: web.Application, drills: list[chess.pgn.Game]) -> None:
        self._drills = drills
        self._answers: dict[int, Json] = {}
        app.add_routes(
            [
                web.get("/api/drills", self._list_drills),
                web.post("/api/drills/reset", self._reset_answers),
                web.get(r"/api/drills/{index:\d{1,9}}", self._get_drill),
                web.post(r"/api/drills/{index:\d{1,9}}", self._record_attempt),
            ]
        )

    async def _list_drills(self, _: web.Request) -> web.Response:
        return web.json_response(
            [
                {
                    "concept": drill.headers.get("Concept", "").strip() or "Ungrouped",
                    "is_test": drill.headers.get("Drill", "").strip().lower() == "test",
                    "is_correct": self._answers.get(index, {}).get("is_correct"),
                }
                for index, drill in enumerate(self._drills)
            ]
        )

    async def _reset_answers(self, _: web.Request) -> web.Response:
        self._answers.clear()
        return web.Response(status=204)

    async def _get_drill(self, request: web.Request) -> web.Response:
        index = self._parse_index(request)
        position = serialize_position(self._drills[index].board())
        return web.json_response({"position": position, "answer": self._answers.get(index)})

    async def _record_attempt(self, request: web.Request) -> web.Response:
        index = self._parse_index(request)
        attempt = DrillAttempt.model_validate_json(await request.read())
        self._answers.setdefault(index, _grade_attempt(self._drills[index], attempt))
        return web.Response(status=204)

    def _parse_index(self, request: web.Request) -> int:
        if (index := int(request.match_info["index"])) >= len(self._drills):
            raise OneplyError(f"There is no drill with index {index}.")
        return index


def _grade_attempt(drill: chess.pgn.Game, attempt: DrillAttempt) -> Json:
    board, (solution, *alternatives) = drill.board(), drill.variations
    move, is_correct = None, False
    if attempt.uci is not None:
        push_uci_move(board, attempt.uci)
        is_correct = board.peek() == solution.move or board.is_checkmate()
        move = board.pop()

    def serialize_node(node: chess.pgn.ChildNode) -> Json:
        comment = format_comments([*node.starting_comments, *node.comments])
        return serialize_move(board, node.move) | {"comment": comment}

    line_board = board.copy()
    return {
        "is_correct": is_correct,
        "attempt": serialize_move(board, move) if move else None,
        "solution": serialize_node(solution),
        "line": " ".join(line_board.san_and_push(move) for move in drill.mainline_moves()),
        "played": serialize_node(alternatives[0]) if alternatives else None,
        "comment": format_comments(drill.comments),
    }
