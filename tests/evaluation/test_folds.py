from dataclasses import replace

import numpy as np
import pytest

from faultbench.arrays import sample_rows
from faultbench.evaluation.splits import block_folds, fault_episodes, label_folds, outer_folds
from tests.support import planted


def with_faults_at(rows, *spans):
    is_fault = np.zeros(rows, bool)
    for start, stop in spans:
        is_fault[start:stop] = True
    return replace(planted(rows=rows), is_fault=is_fault, ordered=True)


def test_each_labels_rows_go_to_folds_in_file_order():
    assert block_folds(np.array(list("aababbaaab")), 2).tolist() == [0, 0, 0, 0, 0, 1, 1, 1, 1, 1]
    assert block_folds(np.array(list("bbbbaaaaaa")), 3).tolist() == [0, 0, 1, 2, 0, 0, 1, 1, 2, 2]


def test_shuffling_is_seeded_and_keeps_the_balance():
    labels = np.arange(100) < 20
    shuffled = block_folds(labels, 5, seed=1)
    assert np.array_equal(shuffled, block_folds(labels, 5, seed=1))
    assert not np.array_equal(shuffled, block_folds(labels, 5))
    assert np.bincount(shuffled[labels]).tolist() == [4] * 5


@pytest.mark.parametrize("split", [label_folds, outer_folds])
def test_a_group_is_never_split(split):
    data = planted(groups=np.random.default_rng(0).integers(0, 20, 150), ordered=True)
    fold_of = split(data, 5)
    assert len(set(fold_of)) == 5
    assert all(len(set(fold_of[data.groups == group])) == 1 for group in range(20))


def test_fewer_faults_than_folds_means_fewer_folds():
    assert label_folds(planted(faults=3), 10).max() == 2
    assert label_folds(planted(faults=1), 10) is None


def test_faults_that_each_have_their_own_label_are_still_spread():
    data = planted(faults=6)
    data = replace(data, labels=np.where(data.is_fault, np.arange(150).astype(str), "ok"))
    assert sorted(label_folds(data, 3)[data.is_fault]) == [0, 0, 1, 1, 2, 2]


def test_ordered_rows_are_held_out_in_blocks_of_time_with_episodes_whole():
    data = with_faults_at(100, (5, 8), (17, 24), (38, 41), (55, 63), (90, 92))
    fold_of = outer_folds(data, 5)
    assert (np.diff(fold_of) >= 0).all()
    assert [set(fold_of[episode]) for episode in fault_episodes(data)] == [{0}, {1}, {1}, {2}, {4}]


def test_faults_all_at_the_end_fall_back_to_blocks_by_label():
    data = with_faults_at(100, (85, 100))
    assert np.bincount(outer_folds(data, 5)[data.is_fault]).tolist() == [3] * 5


def test_a_sample_keeps_the_rare_class_and_spans_the_file():
    is_fault = np.arange(10_000) % 100 == 0
    rows = sample_rows(is_fault, 500)
    assert (len(set(rows)), is_fault[rows].sum()) == (500, 100)
    assert np.diff(rows).max() < 60
