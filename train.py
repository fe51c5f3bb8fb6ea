"""Run `python train.py --help` for examples."""

lazy from gramrun.cli import train

if __name__ == "__main__":
    try:
        train()
    except KeyboardInterrupt:  # during the import above
        raise SystemExit(130) from None
