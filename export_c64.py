"""Run `python export_c64.py --help` for examples."""

lazy from gramrun.cli import export_c64

if __name__ == "__main__":
    try:
        export_c64()
    except KeyboardInterrupt:  # during the import above
        raise SystemExit(130) from None
