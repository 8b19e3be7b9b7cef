description: Security knowledge and reasoning in Chinese; a few items have several right options.
rows: 2069
where: {language: Chinese}
