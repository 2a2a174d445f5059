"""The numbers of list items, clauses and notes, written as a document shows them."""

from string import ascii_lowercase

MAX_SPELLED = 3999  # the end of Roman numerals. It also bounds the alphabets, which repeat a letter

_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40, "x": 10, "ix": 9}
_ROMAN |= {"v": 5, "iv": 4, "i": 1}

# A style is named by how it writes the number 1, as in OpenDocument and HTML.
_ALPHABETS = {
    "a": ascii_lowercase,
    "A": ascii_lowercase.upper(),
    "а": "абвгдежзиклмнопрстуфхцчшщыэюя",
    "А": "АБВГДЕЖЗИКЛМНОПРСТУФХЦЧШЩЫЭЮЯ",
    "α": "αβγδεζηθικλμνξοπρστυφχψω",
    "أ": "أبتثجحخدذرزسشصضطظعغفقكلمنهوي",
    "א": "אבגדהוזחטיכלמנסעפצקרשת",
    "ก": "กขคงจฉชซฌญฎฏฐฑฒณดตถทธนบปผฝพฟภมยรลวศษสหฬอฮ",
    "*": "*†‡§",
}
_SERIES = {
    "①": "①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳",
    "甲": "甲乙丙丁戊己庚辛壬癸",
    "子": "子丑寅卯辰巳午未申酉戌亥",
    "ア": "アイウエオカキクケコサシスセソタチツテトナニヌネノハヒフヘホマミムメモヤユヨラリルレロワヲン",
    "イ": "イロハニホヘトチリヌルヲワカヨタレソツネナラムウヰノオクヤマケフコエテアサキユメミシヱヒモセス",
    "가": "가나다라마바사아자차카타파하",
    "ㄱ": "ㄱㄴㄷㄹㅁㅂㅅㅇㅈㅊㅋㅌㅍㅎ",
}
_CHINESE = {"一": ("零一二三四五六七八九", "十百千"), "壹": ("零壹贰叁肆伍陆柒捌玖", "拾佰仟")}


def numeral(number: int, style: str, repeats_letters: bool = True) -> str:
    """In digits if the style is not known. After z and aa, Office goes on with bb, and others with ab."""
    if not style:
        return ""
    if style in {"01", "001", "0001"}:
        return str(number).zfill(len(style))
    if not 0 < number <= MAX_SPELLED:
        return str(number)
    if style == "1st":
        ending = {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
        return f"{number}{'th' if 10 < number % 100 < 14 else ending}"
    if style == "i":
        return _roman(number)
    if style == "I":
        return _roman(number).upper()
    if style in _CHINESE:
        return _chinese(number, *_CHINESE[style])
    if letters := _ALPHABETS.get(style):
        rounds, index = divmod(number - 1, len(letters))
        if rounds and not repeats_letters:
            return numeral(rounds, style, repeats_letters) + letters[index]
        return letters[index] * (rounds + 1)
    return _SERIES.get(style, "")[number - 1 : number] or str(number)


def _roman(number: int) -> str:
    text = ""
    for letters, value in _ROMAN.items():
        count, number = divmod(number, value)
        text += letters * count
    return text


def _chinese(number: int, digits: str, units: str) -> str:
    text = ""
    for digit, unit in zip(f"{number:04}", [*reversed(units), ""], strict=True):
        if digit != "0":
            text += digits[int(digit)] + unit
        elif not text.endswith("零"):
            text += "零"
    return text.strip("零").removeprefix("一" if 10 <= number < 20 else "")
