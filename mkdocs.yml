site_name: jaxcade
strict: true
use_directory_urls: false  # so that the pages can be opened from the folder
exclude_docs: |
  tools/
  suite.json
hooks: [docs/tools/reference.py]
validation: {omitted_files: warn, unrecognized_links: warn, anchors: warn}
theme:
  name: material
  font: false  # the site fetches nothing
  features: [content.code.copy, navigation.sections, navigation.footer]
markdown_extensions: [tables, pymdownx.superfences, pymdownx.highlight, toc: {permalink: true, toc_depth: 3}]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.ci/typing]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_if_no_docstring: true
            merge_init_into_class: true
            separate_signature: true
            show_signature_annotations: true
            docstring_options: {warnings: false}
            filters: ["!^_", "!^[A-Z_]+$"]

nav:
  - Home: index.md
  - tutorial.md
  - Guides:
      - training.md
      - resuming.md
      - tracking.md
      - agents.md
      - export.md
      - Your own environment:
          - environments.md
          - defaults.md
          - goals.md
          - jax-environments.md
          - multi-agent.md
          - language.md
          - consoles.md
          - memory.md
          - offline.md
      - Your own algorithm: [parts.md, adding-a-learner.md]
      - Comparing methods: [sweeps.md, tuning.md]
      - Going faster: [faster.md, compiled.md, gpu.md, asynchronous.md]
      - legacy.md
      - from-stable-baselines3.md
      - Animal-AI: [arena.md, unity.md]
  - Learners:
      - learners/index.md
      - Values: [learners/dqn.md, learners/prioritized.md, learners/novelty.md, learners/pqn.md, learners/async-q.md]
      - Policies:
          - learners/ppo.md
          - learners/pupo.md
          - learners/grpo.md
          - learners/a3c.md
          - learners/sac.md
          - learners/reppo.md
          - learners/evolve.md
      - From recordings: [learners/bc.md, learners/iql.md]
      - Several agents: [learners/ippo.md, learners/mappo.md, learners/mmd.md, learners/league.md, learners/psro.md]
  - Reference: [commands.md, api.md, checkpoints.md, results.md, recipe.md, speed.md]
  - architecture.md
