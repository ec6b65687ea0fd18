"""Racetracks beside ZMDP: python -m benchmarks.racetracks. It needs PLANSWEEP_PUBLIC."""

from benchmarks.harness import PUBLIC, best_seconds, headline, on_one_core, run_sections, table
from benchmarks.sweeps import yardstick
from plansweep.problems.simulators import racetrack
from plansweep.solvers.mdp import Lrtdp, ModifiedPolicyIteration
from plansweep.solvers.tabulation import table_of

EPSILON = 1e-3
# The optimal cost, and ZMDP's seconds by LRTDP and by FRTDP, heuristic included (g++ 12, -O3).
ZMDP = {
    "small-b": (13.266056, 0.31, 0.30),
    "large-b": (23.251182, 1.24, 0.97),
    "large-b-w": (24.444464, 5.13, 4.24),
    "large-ring": (16.167757, 1.57, 1.01),
}
# What `yardstick` took on that machine.
YARDSTICK_MS = 67


def _times(name: str) -> tuple[float, float, float, int, int]:
    path = PUBLIC / "racetrack" / f"{name}.racetrack"
    routes = [
        lambda: Lrtdp(epsilon=EPSILON).solve(racetrack(path)),
        lambda: ModifiedPolicyIteration(epsilon=EPSILON).solve(table_of(racetrack(path))),
    ]
    searched, swept = solutions = [route() for route in routes]
    for solution in solutions:
        assert solution.converged
        assert abs(solution.start_value + ZMDP[name][0]) <= EPSILON
    # A slow yardstick would flatter us, so it is taken on both sides of the timing.
    before, seconds = yardstick(), [best_seconds(route, times=3) for route in routes]
    return min(before, yardstick()), *seconds, searched.backups, len(swept.values)


def tracks() -> None:
    names = [name for name in ZMDP if (PUBLIC / "racetrack" / f"{name}.racetrack").exists()]
    if not (measured := {name: on_one_core(_times, name) for name in names}):
        return
    scale = min(times[0] for times in measured.values()) / YARDSTICK_MS
    print(f"\nThe yardstick takes {scale * YARDSTICK_MS:.1f} ms, so the scale is {scale:.2f}.")
    rows = []
    for name, (_, search, whole, backups, states) in measured.items():
        lrtdp, frtdp = (seconds * scale for seconds in ZMDP[name][1:])
        fastest = min(search, whole)
        peer = f"ZMDP's FRTDP, {1e3 * frtdp:,.0f} ms (estimate)"
        headline("Racetrack", name, f"{1e3 * fastest:,.0f} ms", peer, frtdp / fastest)
        times = (f"{1e3 * seconds:,.0f}" for seconds in (search, lrtdp, whole, frtdp))
        ratios = f"{lrtdp / search:.1f}x", f"{frtdp / fastest:.1f}x"
        rows.append([name, f"{states:,}", f"{backups / 1e6:.2f} M", *times, *ratios])
    headings = ["Track", "States", "Backups", "`lrtdp`, ms", "ZMDP's LRTDP", "Table and MPI"]
    table([*headings, "ZMDP's FRTDP", "LRTDP", "Fastest"], rows)


SECTIONS = (tracks,)

if __name__ == "__main__":
    run_sections(*SECTIONS)
