"""Pull request review by language models, under a hard cap in money."""
