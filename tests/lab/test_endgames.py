from pathlib import Path

import pytest

from common.errors import OneplyError
from lab.endgames import read_endgames


def test_endgame_file_accepts_fens_and_names_an_invalid_line():
    Path("a.epd").write_text("\ufeff8/8/8/4k3/8/8/8/KQ6 w - - 7 9\r\n8/8/8/4k3/8/8/8/KQ6 w\r\n")
    assert [endgame.board.halfmove_clock for endgame in read_endgames(Path("a.epd"))] == [7, 0]
    Path("b.epd").write_text("8/8/8/4k3/8/8/8/KQ6 w - -\n\nqueen endgames\n")
    with pytest.raises(OneplyError, match=r"b\.epd, line 3"):
        read_endgames(Path("b.epd"))
