"""Run `python evaluate.py --help` for examples."""

lazy from gramrun.cli import evaluate

if __name__ == "__main__":
    try:
        evaluate()
    except KeyboardInterrupt:  # during the import above
        raise SystemExit(130) from None
