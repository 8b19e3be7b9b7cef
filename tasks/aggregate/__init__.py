"""Private. The aggregate stage: values, intervals, baselines and breakdowns."""
