from collections import Counter

import pytest

from common.errors import OneplyError
from lab.coach.selection import resolve_player

GAME_COUNTS = Counter(
    {
        "Karpov, Anatoly": 265,
        "Karpov,Ana": 113,
        "Karpov,An": 22,
        "Kasparov, Gary": 286,
        "Kasparov,G": 111,
        "Kasparov,Georgy": 1,
        "Tal, Mihail": 40,
        "Tal": 1,
        "Tseshkovsky, Vitaly": 3,
        "Polgar, Judit": 20,
        "Polgar, Susan": 20,
        "Polgar, Sofia": 20,
        "Polgar,S": 5,
        "Hübner, Robert": 4,
        "Vachier-Lagrave, Maxime": 4,
        "Li, Chao": 2,
        "Liu, Chao": 2,
        "DrNykterstein": 9,
        "bob": 2,
        "bob_99": 50,
        "Stockfish level 1": 3,
        "Stockfish level 10": 3,
    }
)
KARPOV = {"Karpov, Anatoly", "Karpov,Ana", "Karpov,An"}


@pytest.mark.parametrize(
    ("player_query", "expected"),
    [
        ("karpov", KARPOV),
        ("Anatoly Karpov", KARPOV),
        ("A. KARPOV", KARPOV),
        ("Karpov,An", KARPOV),
        ("Kasparov", {"Kasparov, Gary", "Kasparov,G"}),
        ("Garry Kasparov", {"Kasparov, Gary", "Kasparov,G"}),
        ("Georgy Kasparov", {"Kasparov,Georgy"}),
        ("tal", {"Tal, Mihail", "Tal"}),
        ("Mikhail Tal", {"Tal, Mihail", "Tal"}),
        ("Susan Polgar", {"Polgar, Susan"}),
        ("hubner", {"Hübner, Robert"}),
        ("Huebner", {"Hübner, Robert"}),
        ("Vachier-Lagrave", {"Vachier-Lagrave, Maxime"}),
        ("maxime vachier lagrave", {"Vachier-Lagrave, Maxime"}),
        ("Li, Chao", {"Li, Chao"}),
        (" drnykterstein ", {"DrNykterstein"}),
        ("DrNyk", {"DrNykterstein"}),
        ("Bob", {"bob"}),
        ("stockfish level 1", {"Stockfish level 1"}),
    ],
)
def test_query_selects_every_spelling_of_one_player(player_query, expected):
    assert set(resolve_player(player_query, GAME_COUNTS, "games.pgn")[0]) == expected


@pytest.mark.parametrize(
    ("player_query", "expected"),
    [
        ("Polgar", "several players.*Polgar, Judit"),
        ("Chao", "several players.*Liu, Chao"),
        ("Carlsen", "no player.*Karpov, Anatoly"),
        ("Boris Karpov", "no player"),
        ("", "no player"),
        ("...", "no player"),
    ],
)
def test_ambiguous_or_absent_name_lists_players(player_query, expected):
    with pytest.raises(OneplyError, match=expected):
        resolve_player(player_query, GAME_COUNTS, "games.pgn")
