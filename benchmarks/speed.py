"""Every timing, each beside its peer in the same run. This is `make bench`."""

from benchmarks import backtest, commands, formats, live, readers

if __name__ == "__main__":
    for part in (live, backtest, commands, formats, readers):
        for work, figure in part.measure():
            print(f"{work:<66}{figure}", flush=True)
