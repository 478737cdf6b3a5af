rules:
  unpinned-uses:
    config:
      policies:
        # The examples follow a major version. This repository's own workflows pin commits,
        # which tests/test_workflows.py holds them to.
        OWNER/demur: ref-pin
        actions/checkout: ref-pin
        "*": hash-pin
  dangerous-triggers:
    # This workflow checks nothing out, and demur asks GitHub whether the commenter may write.
    ignore: [workflow.yml]
  self-repository:
    disable: true # actionlint rejects the `$/` syntax that it asks for
