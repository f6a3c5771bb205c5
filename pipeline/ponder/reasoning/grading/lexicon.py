"""Words that signal work in a request, for the complexity score.

Each list has English first, then its commonest counterparts in Spanish, Portuguese, French,
Italian, German, Russian, Chinese, Japanese and Korean. A trailing `*` stands for any ending.
Requests in other languages are scored by their length and structure.
"""

import re

UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
"""Scripts written without spaces between words: Thai, Lao, Burmese, Khmer, kana and Han."""


def _any_of(words: str) -> re.Pattern[str]:
    """Match whole words, except in scripts that do not mark where a word ends."""
    spaced, unspaced = [], []
    for word in words.casefold().split():
        if re.match(f"[{UNSPACED}]", word):
            unspaced.append(word)
        else:
            spaced.append(word.replace("*", r"\w*"))
    return re.compile("|".join([rf"\b(?:{'|'.join(spaced)})\b", *unspaced]))


ANALYSIS = _any_of("""
    analy* assess* evaluat* compare* comparing compari* contrast investigat* diagnos* debug*
    identify explain why design redesign architect optimi* improve*
    recommend* suggest* propose plan strateg* predict*
    forecast* prove derive justify critique audit refactor* migrat* prioriti* pattern patterns
    trend trends tradeoff* trade-off* pros implication* correlat* risk risks cause causes
    compara* analiz* analis* evalú* evalu* avali* identifi* explic* diseñ* mejora* melhori*
    sugi* suger* planifi* planej* patrones padrões évalu* expliqu* amélior* suggér* concev*
    pourquoi confront* valuta* miglior* spiega* vergleich* bewert* erklär* verbesser* untersuch*
    warum entwirf анализ* проанализ* сравн* оцен* объясн* выяв* предлож* улучш* спланир*
    почему 分析 比较 比較 对比 评估 評価 解释 説明 设计 設計 优化 最適化
    建议 提案 改进 改善 识别 特定 计划 計画
    为什么 なぜ 분석* 비교* 평가* 설계* 제안* 개선* 계획*
""")

AGGREGATION = _any_of("""
    all every each total totals sum average median overall combined altogether together across
    per aggregate* summar* count percent percentage remaining
    todos todas cada promedio média tous toutes chaque moyenne tutti tutte ogni totale alle jede*
    gesamt* durchschnitt* все всех кажд* всего средн*
    所有 全部 每个 总计 合計 平均 すべて 全て 모든 합계* 평균*
""")

JOINT = _any_of("""
    and then afterwards finally lastly additionally subsequently
    y luego después finalmente además depois et puis ensuite enfin poi infine und dann danach
    anschließend schließlich и затем потом наконец
    并 以及 然后 接着 最后 そして 次に 最後に その後 그리고 그다음*
""")
"""Words that join one step of a request to the next."""

RELATION = _any_of("""
    than more less fewer most least twice double triple half third quarter times difference ratio
    between highest lowest largest smallest longest shortest greatest maximum minimum
    if unless except without only both either neither not
    más menos plus moins più meno mehr weniger больше меньше если
    如果 最大 最小 もし
""")

ENGLISH = _any_of("""
    the of and with that this what which who how why when where you your are were from all it its
    if my our for can could would please have does be by at about into there their
""")
"""Common words that other languages seldom use."""
