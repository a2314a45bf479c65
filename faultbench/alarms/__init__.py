"""From scores to alarms: limits, k of n, the guard against new faults, and causes."""
