"""The page's overhead on a move, in Chromium: python -m benchmarks.page_latency [MOVE_COUNT]

The overhead is the time from submitting a move to the end of the frame that first draws the reply,
less the engine's own time for that reply. The user's moves are random. The CPU time of the page's
main thread is printed too, because it depends less on the machine's load.
"""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from statistics import median, quantiles

import requests
from playwright.sync_api import sync_playwright

BUDGET_MS = 50
USER_DELAY_MS = 300
# Added before the page's own scripts, so this listener runs just before the page's.
RECORD_STATE = """
window.WebSocket = class extends WebSocket {
  constructor(url) {
    super(url);
    this.addEventListener("message", (event) => {
      window.state = JSON.parse(event.data);
      window.onState?.();
    });
  }
};
"""
MEASURE_MOVE = """async () => {
  const [moves, plyCount] = [state.position.legal_moves, state.moves.length];
  document.getElementById("move-text").value = moves[Math.floor(Math.random() * moves.length)].uci;
  const startTime = performance.now();
  document.getElementById("move-form").requestSubmit();
  await new Promise((resolve) => {
    window.onState = () => (state.outcome || state.moves.length === plyCount + 2) && resolve();
  });
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  const { seconds } = state.moves.at(-1);
  return seconds ? [performance.now() - startTime - 1000 * seconds, 1000 * seconds] : null;
}"""


def measure_moves(page, url, move_count):
    samples, session = [], page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def get_cpu_ms():
        metrics = session.send("Performance.getMetrics")["metrics"]
        return next(1000 * m["value"] for m in metrics if m["name"] == "TaskDuration")

    while len(samples) < move_count:
        if page.evaluate("Boolean(state.outcome)"):
            requests.post(f"{url}api/game/new", json={})
            page.wait_for_function("() => !state.outcome")
        page.wait_for_timeout(USER_DELAY_MS)
        start_cpu_ms = get_cpu_ms()
        if sample := page.evaluate(MEASURE_MOVE):
            samples.append((*sample, get_cpu_ms() - start_cpu_ms))
    return zip(*samples, strict=True)


def print_overheads(url, move_count):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu", "--disable-quic"]
        )
        page = browser.new_page()
        page.add_init_script(RECORD_STATE)
        page.goto(url)
        page.get_by_role("heading", name="Your move").wait_for()
        for is_thinking in (False, True):
            page.get_by_role("switch").set_checked(is_thinking)
            overheads, engine_times, cpu_times = measure_moves(page, url, move_count)
            print(
                f"switch {'on' if is_thinking else 'off'}: engine {median(engine_times):.0f} ms; "
                f"page CPU {median(cpu_times):.0f} ms; "
                f"overhead median {median(overheads):.0f} ms, "
                f"95th percentile {quantiles(overheads, n=20, method='inclusive')[-1]:.0f} ms, "
                f"maximum {max(overheads):.0f} ms; "
                f"{sum(ms > BUDGET_MS for ms in overheads)} of {move_count} above {BUDGET_MS} ms"
            )


def main():
    command = [Path(sysconfig.get_path("scripts")) / "oneply", "play", "--no-browser", "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            print_overheads(
                server.stdout.readline().strip(), int(sys.argv[1]) if sys.argv[1:] else 100
            )
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
