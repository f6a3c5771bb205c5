import runpy
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness import EASY, HARD, ROOT
from ponder import assess_complexity
from ponder.reasoning.grading.complexity import passes_for


def test_a_listing_is_easy():
    complexity = assess_complexity(EASY)
    assert complexity.score < 0.4
    assert complexity.passes == 1


def test_an_analysis_in_several_steps_is_hard_and_says_why():
    complexity = assess_complexity(HARD)
    assert complexity.score > 0.7
    assert complexity.passes == 3
    assert set(complexity.factors) == {"length", "multiple_steps", "analysis", "aggregation"}


@pytest.mark.parametrize(("score", "passes"), [(0, 1), (0.4, 1), (0.41, 2), (0.7, 2), (0.71, 3)])
def test_passes_rise_only_above_each_threshold(score, passes):
    assert passes_for(score) == passes


def test_only_whole_words_count():
    factors = assess_complexity("the small planet compartment summer hallway").factors
    assert set(factors) == {"length"}


def test_several_questions_count_and_one_does_not():
    assert "multiple_questions" not in assess_complexity("Who is it???").factors
    assert "multiple_questions" in assess_complexity("Who is it? Where are they?").factors


@pytest.mark.parametrize(
    "query",
    [
        "Analiza todas las instalaciones, identifica patrones de contaminación y sugiere mejoras",
        "Analysiere alle Anlagen, vergleiche sie mit den Altdaten und schlage Verbesserungen vor",
        "Проанализируй все объекты, сравни с историческими данными и предложи улучшения",
        "分析所有设施，识别污染模式，与历史数据比较，并提出改进建议",
        "すべての施設を分析し、汚染パターンを特定し、過去のデータと比較して、改善策を提案してください",
        "Tüm tesisleri incele, kirlilik örüntülerini belirle, geçmişle karşılaştır ve öneri sun",
        "حلل جميع المرافق، وحدد أنماط التلوث، وقارنها بالبيانات التاريخية، واقترح تحسينات",
        "วิเคราะห์โรงงานทั้งหมด ระบุรูปแบบการปนเปื้อน เปรียบเทียบกับข้อมูลในอดีต และเสนอแนวทางปรับปรุง",
    ],
)
def test_a_hard_request_in_another_language_is_not_trivial(query):
    assert assess_complexity(query).passes >= 2


@pytest.mark.parametrize("query", ["你好", "Wie spät ist es?", "¿Cuál es la capital de Perú?"])
def test_an_easy_request_in_another_language_stays_easy(query):
    assert assess_complexity(query).passes == 1


def test_history_and_tools_count_as_context():
    history = [{"role": "user", "content": "Hello"}] * 6
    alone, in_context = assess_complexity(EASY), assess_complexity(EASY, history=history, tools=9)
    assert in_context.score > alone.score
    assert set(in_context.factors) - set(alone.factors) == {"history", "tools"}


@given(st.text())
def test_the_factors_of_any_text_sum_to_its_score(query):
    complexity = assess_complexity(query)
    assert sum(complexity.factors.values()) == pytest.approx(complexity.score, abs=0.001)


def test_it_ranks_step_counts_better_than_length_alone(data_folder):
    benchmark = runpy.run_path(str(ROOT / "ops/benchmarks/complexity.py"))
    by_length = benchmark["spearman_by_source"](data_folder, len)
    by_score = benchmark["spearman_by_source"](data_folder, benchmark["score"])
    assert sorted(round(rho, 2) for rho in by_length.values()) == [0.37, 0.57, 0.59, 0.70]
    assert fmean(by_score.values()) > fmean(by_length.values()) + 0.03
