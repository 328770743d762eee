"""Paper trading on Prophet Arena's track. This package needs the extra `foresay[trade]`."""
