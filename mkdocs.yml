site_name: autograd
site_dir: build/site
use_directory_urls: false  # The site can then be read from the disk.
theme:
  name: readthedocs
  highlightjs: false
hooks: [docs/hooks.py]
exclude_docs: |
  *.py
  requirements.txt
  __pycache__/
not_in_nav: source/

strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            heading_level: 2
            show_root_toc_entry: false
            show_source: false
            show_bases: false
            merge_init_into_class: true
            filters: public
            show_overloads: false
            docstring_options: {returns_multiple_items: false, returns_named_value: false}
            extensions: [docs/docstrings.py]

nav:
  - Home: index.md
  - Tutorial:
      - tutorial/simulation.md
      - tutorial/fitting.md
      - tutorial/speed.md
      - tutorial/network.md
  - Topics:
      - grad.md
      - code_as_written.md
      - transforms.md
      - jit.md
      - loops.md
      - numpy.md
      - linalg.md
      - scipy.md
      - nans.md
      - training.md
      - gpu.md
      - migrating.md
      - performance.md
  - Reference:
      - reference.md
      - api/autograd.md
      - api/nn.md
      - api/optim.md
      - api/distributed.md
      - api/testing.md
      - api/hips.md
  - Internals:
      - architecture.md
