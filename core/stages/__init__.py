"""The stages that `pipeline` runs: prepare, analyse, choose, fit and measure."""
