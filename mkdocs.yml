# `mkdocs serve` shows the manual, and `mkdocs build` writes it to site/. Both need the `docs` extra.
site_name: warptypes
site_description: Warp-level GPU kernels in typed Python
strict: true
use_directory_urls: false
hooks: [docs/site/hooks.py]
exclude_docs: |
  site/*.py
  __pycache__/
extra_css: [site/wide.css]
watch: [README.md, examples, src]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # the theme would fetch its fonts from another host
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

markdown_extensions:
  - pymdownx.betterem
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: null
            extensions: [docs/site/docstrings.py]
            filters: ["!^_"]
            inherited_members: true
            show_if_no_docstring: true
            show_root_heading: true
            show_root_full_path: true
            # These would show the names of private classes, aliases and modules.
            show_bases: false
            show_overloads: false
            show_source: false
            show_attribute_values: false

# The hooks add README.md as index.md, the files that pages link to, and the API reference.
nav:
  - Home: index.md
  - Learn:
      - tutorial.md
      - course.md
      - examples/README.md
      - from-cuda.md
  - Write:
      - language.md
      - python.md
      - numbers.md
      - memory.md
      - collectives.md
      - tensor-cores.md
      - errors.md
  - Check:
      - simulator.md
      - pictures.md
      - costs.md
      - testing.md
      - proofs.md
      - type-checking.md
      - guarantees.md
  - Run:
      - gpu.md
      - interop.md
      - routines.md
      - wire.md
      - selftest.md
      - performance.md
  - Contribute:
      - contributing.md
      - mock-device.md
