"""The action-value networks of Ruoss et al., "Grandmaster-Level Chess Without Search"."""
