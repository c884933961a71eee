"""The local server's state and rules, apart from HTTP. Its one real user is the bot."""

import asyncio
from collections.abc import Iterable

from bot.local_server.game import HttpError, ServerChallenge, ServerGame
from bot.local_server.users import Json, User

EVENT_STREAM = "events"  # A game's stream is named by the game's id.
MAX_DELAYED_PLIES = 160  # After these, local opponents move at once.
MAX_CHAT_LENGTH = 140

EventQueue = asyncio.Queue[Json | None]  # None closes the stream.


class ServerState:
    def __init__(self, account: User, users: Iterable[User], move_delay: float = 0) -> None:
        self.account = account
        self.users = {user.id: user for user in users}
        self.challenges: dict[str, ServerChallenge] = {}
        self.games: dict[str, ServerGame] = {}
        self.streams: dict[str, EventQueue] = {}
        self._move_delay = move_delay

    def open_stream(self, name: str) -> EventQueue:
        """As on Lichess, a new stream closes the previous one and starts with the current state."""
        events: list[Json | None] = []
        if name == EVENT_STREAM:
            events += [
                self.build_game_event("gameStart", game) for game in self.list_running_games()
            ]
            events += [
                {"type": "challenge", "challenge": challenge.serialize()}
                for challenge in self.challenges.values()
                if challenge.recipient is self.account
            ]
        else:
            game = self.get_game(name)
            events += [game.serialize_full()] if game.is_running else [game.serialize_full(), None]
        if name in self.streams:
            self.streams[name].put_nowait(None)
        self.streams[name] = queue = EventQueue()
        for event in events:
            queue.put_nowait(event)
        return queue

    def publish_event(self, stream_name: str, event: Json | None) -> None:
        if stream_name in self.streams:
            self.streams[stream_name].put_nowait(event)

    def list_running_games(self) -> list[ServerGame]:
        return [game for game in self.games.values() if game.is_running]

    def get_game(self, game_id: str) -> ServerGame:
        if game_id not in self.games:
            raise HttpError(404, "No such game")
        return self.games[game_id]

    def add_challenge(self, challenge: ServerChallenge) -> None:
        self.challenges[challenge.id] = challenge
        self.publish_event(EVENT_STREAM, {"type": "challenge", "challenge": challenge.serialize()})
        is_outgoing = challenge.challenger is self.account
        response = challenge.recipient.challenge_response if is_outgoing else None
        if response == "accept":
            self.accept_challenge(challenge.id)
        elif response:
            self.decline_challenge(challenge.id, response)

    def accept_challenge(self, challenge_id: str) -> ServerGame:
        return self.start_game(self._remove_challenge(challenge_id))

    def decline_challenge(self, challenge_id: str, reason: str) -> None:
        challenge = self._remove_challenge(challenge_id).serialize()
        challenge["declineReasonKey"] = reason.lower()
        self.publish_event(EVENT_STREAM, {"type": "challengeDeclined", "challenge": challenge})

    def cancel_challenge(self, challenge_id: str) -> None:
        """As on Lichess, cancelling a challenge that has been accepted aborts its game."""
        if challenge_id in self.games:
            self.games[challenge_id].abort_game()
        else:
            challenge = self._remove_challenge(challenge_id).serialize()
            self.publish_event(EVENT_STREAM, {"type": "challengeCanceled", "challenge": challenge})

    def start_game(self, terms: ServerChallenge) -> ServerGame:
        game = self.games[terms.id] = ServerGame(terms, self._handle_game_change)
        self.publish_event(EVENT_STREAM, self.build_game_event("gameStart", game))
        self._schedule_opponent_move(game)
        return game

    def add_chat_line(self, game: ServerGame, user: User, room: str, text: str) -> None:
        if not 0 < len(text) <= MAX_CHAT_LENGTH:
            raise HttpError(400, f"The text must have 1 to {MAX_CHAT_LENGTH} characters")
        line = {"type": "chatLine", "room": room, "username": user.name, "text": text}
        game.chat_lines.append(line)
        self.publish_event(game.id, line)

    def build_game_event(self, event_type: str, game: ServerGame) -> Json:
        return {"type": event_type, "game": game.serialize_summary(self.account)}

    def _remove_challenge(self, challenge_id: str) -> ServerChallenge:
        if challenge_id not in self.challenges:
            raise HttpError(404, "No such challenge")
        return self.challenges.pop(challenge_id)

    def _handle_game_change(self, game: ServerGame) -> None:
        self.publish_event(game.id, game.serialize_state())
        if game.is_running:
            self._schedule_opponent_move(game)
        else:
            self.publish_event(game.id, None)
            self.publish_event(EVENT_STREAM, self.build_game_event("gameFinish", game))

    def _schedule_opponent_move(self, game: ServerGame) -> None:
        def play_move() -> None:
            if game.is_running and (select_move := game.users[game.board.turn].select_move):
                game.play_move(game.board.turn, select_move(game.board).uci())

        if game.users[game.board.turn].select_move:
            delay = self._move_delay if game.board.ply() < MAX_DELAYED_PLIES else 0
            asyncio.get_running_loop().call_later(delay, play_move)
