"""Each operation agrees with the same one on dense arrays."""

import numpy as np
import pytest

from cvelens.models import sparse
from cvelens.models.embeddings import Quantised, as_floats, embed
from cvelens.text import effects


@pytest.fixture
def chance():
    return np.random.default_rng(0)


@pytest.fixture
def dense(chance):
    """Its rows are empty, short, or longer than several blocks."""
    kept = chance.random((8, 150)) < np.array([[0], [0.01], [0.2], [0], [0.5], [1], [0.22], [0]])
    return chance.standard_normal(kept.shape, np.float32) * kept


@pytest.fixture
def table(chance):
    return Quantised(chance.integers(-15, 16, (150, 12), np.int8), chance.random(150, np.float32))


def test_rows_can_be_taken_in_any_order(dense):
    for rows in (np.array([7, 5, 5, 0, 2]), np.array([], int)):
        assert np.array_equal(sparse.as_dense(sparse.from_dense(dense)[rows]), dense[rows])


def test_matrices_add_up(dense):
    total = sparse.weighted_sum((2, sparse.from_dense(dense)), (1, sparse.from_dense(dense[::-1])))
    assert np.allclose(sparse.as_dense(total), 2 * dense + dense[::-1])


def test_moved_columns_merge_or_go(dense, chance):
    columns = chance.integers(-1, 5, 150)
    moved = sparse.with_columns_moved(sparse.from_dense(dense), columns, 5)
    assert np.allclose(sparse.as_dense(moved), dense @ (columns[:, None] == np.arange(5)), atol=1e-5)


def test_products_are_those_of_the_dense_matrix(dense, table):
    texts, floats = sparse.from_dense(dense), as_floats(table)
    for either in (table, floats):
        assert np.allclose(embed(texts, either), dense @ floats, atol=1e-4)
    assert np.allclose(sparse.dot(texts, table.scales), dense @ table.scales, atol=1e-5)


def test_a_text_is_embedded_alike_in_any_batch(dense, table):
    texts = sparse.from_dense(dense)
    alone = [embed(texts[np.array([row])], table)[0] for row in range(len(dense))]
    assert np.array_equal(embed(texts, table), alone)


def test_each_kind_of_table_gives_the_same_effects(dense, table, chance):
    found, floats = sparse.from_dense(dense), as_floats(table)
    chosen = np.array([chance.permutation(12)[:3] for _ in dense])
    rows, terms = np.nonzero(dense)
    expected = dense[rows, terms] * floats[terms, chosen[rows].T]
    assert np.allclose(effects.of_table(found, table, chosen), expected)
    assert np.allclose(effects.of_sparse_table(found, sparse.from_dense(floats), chosen), expected)
    assert np.allclose(effects.of_embeddings(found, table, np.eye(12, dtype=np.float32)[chosen]), expected)
