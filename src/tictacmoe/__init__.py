"""A mixture-of-experts net of about a thousand parameters that plays perfect tic-tac-toe in integers."""
