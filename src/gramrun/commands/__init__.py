"""The command line. Hydra and its `DictConfig` stop here."""
