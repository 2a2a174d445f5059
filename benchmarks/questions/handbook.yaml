# The handbook of an invented company. A language model wrote it, and wrote and labelled the questions.
# No question shares an important word with the section that answers it: tests/knowledge/test_question_set.py checks that.
documents:
  people.md: |
    # People

    ## Annual leave
    Full-time staff accrue 27 days of annual leave. Book it in the portal two weeks ahead. Your team lead approves requests in the order in which they arrive.

    ## Carry-over
    Up to five days of a remaining balance move into the following calendar period and lapse on 31 March. The portal shows the figure from November onwards.

    ## Sickness absence
    Staff who are unwell notify their team lead before 09:30. A medical certificate is required from the fourth day. Salary continues in full for six weeks.

    ## Parental leave
    Birth mothers receive 26 weeks at full salary, and fathers and other partners 12 weeks. Adoption is treated alike. Tell People Operations three months before the due date.

    ## Bereavement
    On the death of a close relative, five days of compassionate leave are granted, plus one for the funeral. No proof is asked for.

    ## Marriage
    Employees receive three extra days for their own wedding or civil partnership ceremony, and a gift voucher of 150 euros.

    ## Jury service
    Anyone summoned by a court keeps their salary for the length of the trial. Forward the summons to People Operations on receipt.

    ## Sabbatical
    After five years of service, staff may apply for an unpaid career break of three to twelve months, with a guaranteed return to the same grade.

    ## Probation
    The first six months of employment are probationary. Reviews take place after weeks six and twenty, and either side may end the contract within seven days.

    ## Resignation
    Employees who resign give two months' written notice to their team lead. An exit interview is held in the final week.

    ## Retirement
    The firm matches pension contributions up to six per cent of gross salary. Enrolment is automatic, and the fund sends a statement each spring.

    ## Remote work
    Staff may work remotely on up to three days a week. Tuesdays are spent on site, so that teams meet in person.

    ## Core hours
    Everyone is reachable between 10:00 and 15:00. Outside that window, schedules are flexible as long as the weekly total of 38 hours is met.

    ## Overtime
    Hours beyond the contracted 38 are compensated at 125 per cent, and at 150 per cent on Saturdays and Sundays. They need prior approval.

    ## Referrals
    An employee who refers a successful candidate receives a bonus of 1,500 euros once the new hire passes probation.

    ## Harassment
    Bullying, intimidation and unwanted advances are not tolerated. Report them in confidence to the ombudsperson, who responds within two days.

    ## Counselling
    The assistance programme offers eight confidential sessions with a licensed therapist for stress, anxiety or depression. The firm never learns who attends.

    ## Secondary employment
    Freelancing or any other paid activity outside the firm requires written consent, which is refused only where it serves a competitor.
  money.md: |
    # Money

    ## Payroll
    Salaries are transferred on the 25th of each month, or on the preceding Friday if that falls on a weekend. Payslips are in the portal.

    ## Salary review
    Compensation is reassessed every April against market benchmarks. Increases take effect in May and are confirmed by letter.

    ## Advances
    In financial hardship, staff may request an interest-free loan of up to 2,000 euros, repaid through ten payroll deductions.

    ## Accommodation
    Hotels are reimbursed up to 140 euros a night, or 190 in London, Paris and Zurich. Breakfast may be included in the rate.

    ## Air travel
    Flights under six hours are booked in economy. Business class is permitted on longer routes with a director's approval.

    ## Mileage
    Journeys in a private vehicle are reimbursed at 38 cents a kilometre, which covers fuel and wear. Log the start and the destination.

    ## Subsistence
    On business trips, meals are covered by a daily allowance of 45 euros. No receipts are needed for it.

    ## Alcohol
    Alcoholic beverages are never reimbursed, except at client entertainment approved in advance by a director.

    ## Missing receipts
    Where a receipt cannot be produced, sign a declaration stating the vendor, date and amount. At most three are accepted a year.

    ## Gifts
    Gifts and hospitality from suppliers worth over 50 euros must be declined or handed to Compliance. Cash is never accepted.

    ## Learning budget
    Each employee has 1,200 euros a year for courses, conferences and certifications. It does not roll over.

    ## Relocation
    New hires who live over 100 kilometres away receive up to 4,000 euros for removal costs and temporary housing.

    ## Fitness
    The firm subsidises gym memberships and sports clubs with 30 euros a month. Upload the contract once.

    ## Eye care
    Display users are entitled to a sight test every two years, and to 120 euros towards spectacles or contact lenses.

    ## Childcare
    Nursery and kindergarten fees are subsidised with 200 euros a month for each child under school age.

    ## Commuting
    A monthly public transport pass for the whole region is provided free of charge. Collect it from reception.
  office.md: |
    # Office and IT

    ## Passwords
    A forgotten password is reset at the self-service page with your authenticator app. After five failed attempts the account is suspended for an hour.

    ## Theft of equipment
    Report a stolen or missing laptop or phone to the service desk within one hour, so that the device can be wiped remotely.

    ## Phishing
    Forward suspicious emails to the security team without opening links or attachments. Genuine senders never request credentials.

    ## Public networks
    On wireless hotspots in airports, hotels and trains, the VPN must be switched on before anything else is opened.

    ## Software
    Only applications from the managed catalogue may be installed. Others need a licence and security review, which takes a week.

    ## Hardware refresh
    Laptops are replaced every 36 months. The previous device may be bought for its book value once it has been wiped.

    ## Generative AI
    Confidential material must never be entered into external language models or chatbots. Use the internal assistant instead.

    ## Backups
    Deleted documents stay recoverable from the shared drive's snapshots for 90 days. Local folders have no such protection.

    ## Visitors
    Guests sign in at reception, wear a badge and are escorted at all times. Register them a day ahead.

    ## Animals
    Well-behaved dogs are welcome on the ground floor, provided that no colleague nearby has an allergy. Other pets stay at home.

    ## Dress code
    Attire is casual. Suits or comparable formal clothing are expected only at client meetings.

    ## Smoking
    Tobacco and vapes are allowed only in the shelter behind the loading bay, never on balconies.

    ## Evacuation
    When the fire alarm sounds, take the stairs and assemble at the fountain across the street. Wardens count their floors.

    ## First aid
    Kits for minor injuries hang in each kitchen, and a defibrillator is at reception. Enter every accident in the logbook.

    ## Cycling
    Bicycles are stored in the locked basement racks. Showers and a repair stand are beside them.

    ## Media enquiries
    Only the communications director speaks to the press. Refer journalists to her without comment.
questions:
  - {ask: "How much vacation do I get?", evidence: ["Full-time staff accrue 27 days of annual leave."]}
  - {ask: "Do I lose holiday that I have not used by the end of the year?", evidence: ["Up to five days of a remaining balance move into the following calendar period"]}
  - {ask: "I woke up with the flu. What should I do?", evidence: ["Staff who are unwell notify their team lead before 09:30."]}
  - {ask: "My wife is expecting a baby. How long can I stay home?", evidence: ["fathers and other partners 12 weeks"]}
  - {ask: "My grandmother passed away. Can I take time off?", evidence: ["On the death of a close relative, five days of compassionate leave are granted"]}
  - {ask: "My fiancée and I tie the knot in June. Is there any time off?", evidence: ["Employees receive three extra days for their own wedding"]}
  - {ask: "A judge has called me to sit on a criminal case. Am I still paid?", evidence: ["Anyone summoned by a court keeps their salary"]}
  - {ask: "Could I go backpacking for a long stretch and come back to my job?", evidence: ["staff may apply for an unpaid career break of three to twelve months"]}
  - {ask: "How long is the trial period for newcomers?", evidence: ["The first six months of employment are probationary."]}
  - {ask: "I want to quit. How early must I tell my boss?", evidence: ["Employees who resign give two months' written notice"]}
  - {ask: "Does the company help me save for old age?", evidence: ["The firm matches pension contributions up to six per cent"]}
  - {ask: "How often can I do my job from home?", evidence: ["Staff may work remotely on up to three days a week."]}
  - {ask: "How late in the morning can I start?", evidence: ["Everyone is reachable between 10:00 and 15:00."]}
  - {ask: "Is there extra pay for working at the weekend?", evidence: ["at 150 per cent on Saturdays and Sundays"]}
  - {ask: "Is there a reward if I recommend a friend for a vacancy?", evidence: ["An employee who refers a successful candidate receives a bonus of 1,500 euros"]}
  - {ask: "A coworker keeps insulting and threatening me. Where do I turn?", evidence: ["Report them in confidence to the ombudsperson"]}
  - {ask: "I feel burnt out. Is there mental health support?", evidence: ["eight confidential sessions with a licensed therapist"]}
  - {ask: "Am I allowed a side gig?", evidence: ["Freelancing or any other paid activity outside the firm requires written consent"]}
  - {ask: "When do my wages reach my bank account?", evidence: ["Salaries are transferred on the 25th of each month"]}
  - {ask: "When can I expect a raise?", evidence: ["Compensation is reassessed every April"]}
  - {ask: "I am broke. Can I borrow cash from the company?", evidence: ["staff may request an interest-free loan of up to 2,000 euros"]}
  - {ask: "How much can I spend on a room to sleep in when away?", evidence: ["Hotels are reimbursed up to 140 euros a night"]}
  - {ask: "Can I get a better seat on the plane to Tokyo?", evidence: ["Business class is permitted on longer routes"]}
  - {ask: "What do I get back for driving my own car to a customer?", evidence: ["Journeys in a private vehicle are reimbursed at 38 cents a kilometre"]}
  - {ask: "Who pays for lunch and dinner while I am travelling?", evidence: ["meals are covered by a daily allowance of 45 euros"]}
  - {ask: "Can I expense a beer or a glass of wine?", evidence: ["Alcoholic beverages are never reimbursed"]}
  - {ask: "I lost the proof of purchase. Can I still claim?", evidence: ["Where a receipt cannot be produced, sign a declaration"]}
  - {ask: "A vendor sent me an expensive present. May I keep it?", evidence: ["Gifts and hospitality from suppliers worth over 50 euros must be declined"]}
  - {ask: "Will the company fund my training?", evidence: ["Each employee has 1,200 euros a year for courses"]}
  - {ask: "Is there help with moving to another city for this job?", evidence: ["receive up to 4,000 euros for removal costs"]}
  - {ask: "Are yoga or swimming lessons paid for?", evidence: ["The firm subsidises gym memberships and sports clubs"]}
  - {ask: "My vision is blurry. Who pays for glasses?", evidence: ["120 euros towards spectacles or contact lenses"]}
  - {ask: "Is there support for my toddler's creche?", evidence: ["Nursery and kindergarten fees are subsidised"]}
  - {ask: "Do I have to buy my own bus ticket to get to work?", evidence: ["A monthly public transport pass for the whole region is provided free"]}
  - {ask: "I am locked out and cannot log in.", evidence: ["A forgotten password is reset at the self-service page"]}
  - {ask: "Someone snatched my computer on the subway.", evidence: ["Report a stolen or missing laptop or phone to the service desk"]}
  - {ask: "I got a message that looks like a scam.", evidence: ["Forward suspicious emails to the security team"]}
  - {ask: "Is it safe to use the wifi in a cafe?", evidence: ["the VPN must be switched on"]}
  - {ask: "Can I download a program of my own choice?", evidence: ["Only applications from the managed catalogue may be installed."]}
  - {ask: "My computer is old and slow. When do I get a new one?", evidence: ["Laptops are replaced every 36 months."]}
  - {ask: "May I paste customer data in ChatGPT?", evidence: ["Confidential material must never be entered into external language models"]}
  - {ask: "I erased a file by mistake. Can it be restored?", evidence: ["Deleted documents stay recoverable"]}
  - {ask: "Can my brother come and see me in the building?", evidence: ["Guests sign in at reception"]}
  - {ask: "Can I bring my puppy?", evidence: ["Well-behaved dogs are welcome on the ground floor"]}
  - {ask: "Are jeans and sneakers OK to wear?", evidence: ["Attire is casual."]}
  - {ask: "Where can I light a cigarette?", evidence: ["Tobacco and vapes are allowed only in the shelter"]}
  - {ask: "Where do we go if the building is burning?", evidence: ["take the stairs and assemble at the fountain"]}
  - {ask: "I cut my finger. Where are the bandages?", evidence: ["Kits for minor injuries hang in each kitchen"]}
  - {ask: "Where can I park my bike?", evidence: ["Bicycles are stored in the locked basement racks."]}
  - {ask: "A newspaper reporter wants an interview with me.", evidence: ["Only the communications director speaks to the press."]}
unanswerable:
  - What is the capital of Mongolia?
  - How do I bake sourdough bread?
  - Who won the 1998 World Cup?
  - Why do volcanoes erupt?
  - What is the derivative of a sine?
  - Which planets have rings?
  - Who painted the Mona Lisa?
  - How tall do giraffes grow?
  - When did the Roman Empire collapse?
  - How do I tune a guitar?
  - What is the boiling point of nitrogen?
  - How does a knight jump in chess?
  - Recommend a novel about pirates.
  - How often should tomatoes be watered?
  - Wie tief ist der Bodensee?
  - Quelle est la recette de la ratatouille ?
  - 长城有多长？
  - 富士山の高さは？
  - Сколько лет живут черепахи?
  - asdf qwerty zxcv
