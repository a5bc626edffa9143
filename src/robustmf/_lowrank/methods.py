"""The low-rank models by name. This imports nothing, so that `--help` can list them at once."""

METHODS = ("RobustPCA", "PRMF", "BRMF", "MBRMF", "PCP", "SPCP", "DECOLOR", "BRPCA", "VBLR")
