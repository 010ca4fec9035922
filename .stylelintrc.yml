extends: stylelint-config-recommended
rules:
  # It takes selectors that end alike, such as ".bar nav a" and ".name a", to match the same element.
  no-descending-specificity: null
