description: Security knowledge and reasoning in English; a few items have several right options.
rows: 661
where: {language: English}
