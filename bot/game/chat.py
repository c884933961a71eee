"""A game's chat: greetings, goodbyes and responses to commands."""

import re
from functools import partial

from bot.game.state import GameState
from bot.lichess.client import LichessClient, RequestQueue
from bot.lichess.events import ChatLine
from bot.settings import MAX_CHAT_LENGTH, GameSettings
from bot.storage.journal import Journal

MAX_RESPONSES_PER_GAME = 20
HELP_TEXT = "I score moves with one pass of a network ({model}). Commands: !help, !eval."


class GameChat:
    """Messages go through `queue`, so they can neither delay a move nor fail a game."""

    def __init__(
        self, state: GameState, journal: Journal, client: LichessClient, queue: RequestQueue
    ) -> None:
        self._state, self._journal, self._client, self._queue = state, journal, client, queue
        self._response_count = 0

    def send_greetings(self, settings: GameSettings) -> None:
        self._send_template("player", settings.greeting)
        self._send_template("spectator", settings.spectator_greeting)

    def send_goodbyes(self, settings: GameSettings) -> None:
        self._send_template("player", settings.goodbye)
        self._send_template("spectator", settings.spectator_goodbye)

    def handle_line(self, line: ChatLine, model_name: str) -> None:
        command = line.text.strip().lower()
        if command not in ("!help", "!eval") or self._response_count >= MAX_RESPONSES_PER_GAME:
            return
        self._response_count += 1
        if command == "!help":
            response = HELP_TEXT.format(model=model_name[:40])
        elif self._state.rated and line.room != "spectator":
            response = "In a rated game I tell that to spectators only."
        elif entries := self._journal.list_recent_evaluations(len(self._state.moves), 1):
            response = f"I give myself {entries[0].win_probability:.0%}."
        else:
            response = "I have no evaluation yet."
        self._send_message(line.room, response)

    def _send_template(self, room: str, template: str) -> None:
        """Replace `{me}` and `{opponent}`. Any other braces are literal."""
        players = {"me": self._state.players[self._state.color], "opponent": self._state.opponent}
        text = re.sub(r"\{(me|opponent)\}", lambda match: players[match[1]].display_name, template)
        if text.strip():
            self._send_message(room, text)

    def _send_message(self, room: str, text: str) -> None:
        send = self._client.send_chat_message
        self._queue.enqueue(partial(send, self._state.id, room, text[:MAX_CHAT_LENGTH]))
