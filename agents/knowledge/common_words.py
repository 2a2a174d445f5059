"""Words that questions are made of, whatever they ask. They count for little, and are never a match by themselves.

A word that means something in another of these languages (war, son, car, pain) is left out.
"""

COMMON_WORDS = """
a about after also am an and any are as at be been before but by can could did do does doing for from had has have he
her his how i if in into is it its many me much must my no not of on or our s shall she should so some such t than that
the their them then there these they this those to was we were what when where which while who whom whose why will with
would you your get make
aber als auch auf aus bei bin darf das dass dem den der des die ein eine einem einen einer eines er es für gibt habe
haben ich im ist kann man mein meine mit muss nach nicht oder sich sie sind über um und viel viele vom von wann warum
welche welchem welchen welcher welches wer werden wie wir wird wo wurde wurden zu zum zur
au aux avec ce ces combien d dans de du elle en est et il j je l la le les mon ne nous ou pas peut pour pourquoi qu
quand que quel quelle quelles quels qui quoi se sont sur un une vous
al como con cual cuales cuando cuanto cuantos cuantas del donde el fue las lo los mi para por puedo quien su sus una y
che chi da della di e gli non sono com em na o os qual quem uma
dat een het hoe ik niet op te voor waar wat welke zijn
а бы был была были было в во где для до если есть же за и из или к как какая какие какой когда кто ли мне можно мы на
не о об от по почему при с сколько у что это я
"""

# A pair of these is as weak as one of them.
COMMON_CHARACTERS = frozenset(
    "的了是在有和与吗呢吧什么怎样哪为何多少谁我你他她它们这那个些请问可以如"
    "のはがをにへとでもやかですますしたてるいなどこれそあんくらり"
)
