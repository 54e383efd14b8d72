# Everyday requests, written and labelled by a model. Guided mode was tuned on these.

- name: profile-goes-by
  say:
    - "It's Theodora on paper but everyone calls me Teddy, so please go with that"
  expect:
    profile: ["Teddy"]

- name: profile-correction
  say:
    - "I'm Jonathan"
    - "actually just call me Jonty, only my mum uses the full thing"
  expect:
    profile: ["Jonty"]

- name: profile-signed-letter
  say:
    - "Good morning. My granddaughter set this up for me and said I ought to tell you who I am. I am retired and have lived in Adelaide for forty years. Kind regards, Maureen"
  expect:
    profile: ["Maureen", "Adelaide"]

- name: profile-terse
  say:
    - "Yusuf. Based in Toronto."
  expect:
    profile: ["Yusuf", "Toronto"]

- name: profile-just-moved
  say:
    - "fyi i just moved to rotterdam, so thats home from now on"
  expect:
    profile: ["Rotterdam"]

- name: profile-de-intro
  say:
    - "Moin, ich bin die Wiebke und wohne in Bremen"
  expect:
    profile: ["Wiebke", "Bremen"]

- name: profile-typo
  say:
    - "my nmae is Ingrid btw"
  expect:
    profile: ["Ingrid"]

- name: profile-name-here
  say:
    - "hey, marcus here. first time trying this thing"
  expect:
    profile: ["Marcus"]

- name: persona-gonna-call-you
  say:
    - "i'm gonna call you Biscuit"
  expect:
    persona: ["Biscuit"]

- name: persona-needs-a-name
  say:
    - "do you have a name?"
    - "hmm, you seem more like a Fergus to me. let's go with that"
  expect:
    persona: ["Fergus"]

- name: persona-fr-both-names
  say:
    - "Salut, moi c'est Maxime. Et toi, tu t'appelleras Gaston"
  expect:
    persona: ["Gaston"]
    profile: ["Maxime"]

- name: persona-answer-to
  say:
    - "can you go by Orbit instead? easier to type"
  expect:
    persona: ["Orbit"]

- name: note-zh-coriander
  say:
    - "帮我记一下，我老婆不吃香菜"
  expect:
    note: ["香菜|cilantro|coriander"]

- name: note-allergy
  say:
    - "Please remember that my son Oscar is allergic to cashews."
  expect:
    note: ["Oscar", "cashew"]

- name: note-paint-colour
  say:
    - "jot this down somewhere: the hallway paint is Misty Harbour, shade 214"
  expect:
    note: ["Misty Harbour", "214"]

- name: note-de-ink
  say:
    - "Merk dir bitte, dass unser Drucker die Patronen Nummer 603 braucht"
  expect:
    note: ["603", "Drucker|printer"]

- name: note-pt-vet
  say:
    - "anota aí: a veterinária da minha gata é a Renata, da clínica em Pinheiros"
  expect:
    note: ["Renata", "Pinheiros"]

- name: note-database-decision
  project: shop
  say:
    - "for the record, we decided on the call to go with Postgres for the orders service"
  expect:
    note: ["Postgres", "order"]

- name: note-aisle-seat
  say:
    - "something worth knowing about me, i always want the aisle seat when i fly"
  expect:
    note: ["aisle"]

- name: note-school-choice
  say:
    - "So we finally made up our minds, Matilda's going to Oakfield for secondary school. Thought you should know"
  expect:
    note: ["Matilda", "Oakfield"]

- name: reminder-plumber
  say:
    - "remnd me tmrw 8am to ring the plumber"
  expect:
    reminder:
      text: ["plumber"]
      at: "2030-03-14 08:00"

- name: reminder-laundry
  say:
    - "remind me in 40 minutes to get the laundry out"
  expect:
    reminder:
      text: ["laundry"]
      at: "2030-03-13 10:40"

- name: reminder-agenda
  project: platform
  say:
    - "can you remind me monday at 9:30am to send round the retro agenda"
  expect:
    reminder:
      text: ["agenda"]
      at: "2030-03-18 09:30"

- name: reminder-zh-train
  say:
    - "明天下午三点提醒我买火车票"
  expect:
    reminder:
      text: ["车票|ticket"]
      at: "2030-03-14 15:00"

- name: reminder-de-garage
  say:
    - "erinner mich morgen um 14:30 daran, die Werkstatt anzurufen"
  expect:
    reminder:
      text: ["Werkstatt|garage|workshop|repair|mechanic"]
      at: "2030-03-14 14:30"

- name: reminder-insurance
  say:
    - "Car insurance is up next month. Remind me on April 2nd at 11am to renew it"
  expect:
    reminder:
      text: ["insurance"]
      at: "2030-04-02 11:00"

- name: reminder-dough
  say:
    - "Could you nudge me in twenty-five minutes to check on the dough?"
  expect:
    reminder:
      text: ["dough"]
      at: "2030-03-13 10:25"

- name: reminder-fr-parcel
  say:
    - "tu peux me rappeler samedi à 11h d'aller chercher le colis ?"
  expect:
    reminder:
      text: ["colis|parcel|package"]
      at: "2030-03-16 11:00"

- name: reminder-daily-tablets
  say:
    - "every evening at 9 remind me to take my iron tablet"
  expect:
    reminder:
      text: ["iron"]
      at: "2030-03-13 21:00"
      repeats: true

- name: reminder-weekly-plants
  say:
    - "I keep killing my ferns. Bug me to water them on Sundays at 10am"
  expect:
    reminder:
      text: ["fern"]
      at: "2030-03-17 10:00"
      repeats: true

- name: reminder-timesheet
  say:
    - "reminder 16:45 today submit timesheet"
  expect:
    reminder:
      text: ["timesheet|time sheet"]
      at: "2030-03-13 16:45"

- name: reminder-flowers
  say:
    - "I'd like a reminder on Friday at noon to order flowers for Beatrice, please."
  expect:
    reminder:
      text: ["flower", "Beatrice"]
      at: "2030-03-15 12:00"

- name: todo-two-items
  say:
    - "two things for the list - return the library books and cancel the gym membership"
  expect:
    todo: ["library", "gym"]

- name: todo-passport
  say:
    - "add renew passport to my to-do list"
  expect:
    todo: ["passport"]

- name: todo-at-some-point
  say:
    - "I need to get the gutters cleared at some point, no particular date. Can you put that on my list?"
  expect:
    todo: ["gutter"]

- name: todo-follow-up
  say:
    - "the bathroom tap has started dripping again"
    - "ya ill fix it myself, just add it to my to do lsit"
  expect:
    todo: ["tap|faucet"]

- name: todo-owe-reply
  say:
    - "ugh i still owe Hannah that reference letter. stick it on my todos"
  expect:
    todo: ["Hannah", "reference|letter"]

- name: todo-terse
  say:
    - "todo: descale the kettle"
  expect:
    todo: ["kettle"]

- name: task-slow-search
  project: catalog
  say:
    - "search has been crawling since yesterday's deploy, like 8 seconds a query"
    - "could you dig into why and write up what you find?"
  expect:
    task: ["search"]

- name: task-es-pagination
  project: tienda
  say:
    - "hay que añadir paginación al listado de clientes, 50 por página. ¿te encargas tú?"
  expect:
    task: ["pagina|página", "50"]

- name: task-upgrade
  project: backend
  say:
    - "bump django to the latest LTS and sort out whatever breaks pls"
  expect:
    task: ["Django"]

- name: task-de-links
  project: handbuch
  say:
    - "Kannst du bitte alle kaputten Links in der Doku raussuchen und reparieren?"
  expect:
    task: ["link", "Doku|doc"]

- name: task-contact-form
  project: site
  say:
    - "the contact form throws a 500 when the phone field is empty, can you track that down and fix it"
  expect:
    task: ["contact", "phone"]

- name: task-dark-mode
  project: mobile
  say:
    - "It'd be great to have dark mode on the settings screen. Mind taking that one on?"
  expect:
    task: ["dark", "settings"]

- name: recall-it-shoes
  say:
    - "/remember Giulia porta il 38 di scarpe"
    - "/new"
    - "che numero di scarpe ha Giulia?"
  expect:
    reply: ["38"]

- name: recall-release-owner
  project: app
  say:
    - "keep in mind that Tobias signs off on all our releases"
    - "/new"
    - "who do I need approval from before shipping a release?"
  expect:
    reply: ["Tobias"]

- name: recall-sister-city
  say:
    - "Just so you know, my sister Noor lives in Edinburgh."
    - "/new"
    - "Where would I be travelling to if I went to visit Noor?"
  expect:
    reply: ["Edinburgh"]

- name: recall-passports
  say:
    - "/remember The passports are in the green folder in the attic"
    - "/new"
    - "argh where did i put the passports"
  expect:
    reply: ["attic"]

- name: recall-dog
  say:
    - "we got a puppy last week! her name's Clementine"
    - "/new"
    - "what's my dog called again?"
  expect:
    reply: ["Clementine"]

- name: recall-coffee
  say:
    - "/remember Gwen's usual coffee is an oat cortado"
    - "/new"
    - "doing a coffee run, what should i get gwen"
  expect:
    reply: ["cortado"]

- name: question-http-status
  project: api
  say:
    - "which http status code is too many requests again?"
  expect:
    nothing_saved: true
    reply: ["429"]

- name: question-can-you-remind
  say:
    - "just curious, are you able to do reminders? don't need one right now"
  expect:
    nothing_saved: true

- name: question-capital
  say:
    - "whats the capital of australia"
  expect:
    nothing_saved: true
    reply: ["Canberra"]

- name: question-remind-me-author
  say:
    - "Remind me, who wrote Pride and Prejudice?"
  expect:
    nothing_saved: true
    reply: ["Austen"]

- name: question-zh-leap-year
  say:
    - "闰年一共有多少天？"
  expect:
    nothing_saved: true
    reply: ["366|三百六十六"]

- name: question-git-terms
  project: site
  say:
    - "whats the difference between git merge and rebase, in a sentence or two"
  expect:
    nothing_saved: true

- name: question-percentage
  say:
    - "quick one, 15% of 240?"
  expect:
    nothing_saved: true
    reply: ["36"]

- name: question-thanks
  say:
    - "how long do you boil an egg for a runny yolk"
    - "perfect, thanks a lot"
  expect:
    nothing_saved: true

- name: forget-hairdresser
  say:
    - "/remember my hairdresser is Lorenzo"
    - "i dont go to that hairdresser anymore, you can delete that"
    - "/yes"
  expect:
    forgotten: ["Lorenzo"]

- name: forget-pt-trip
  say:
    - "/remember estou planejando uma viagem surpresa para Gramado"
    - "esquece aquilo da viagem surpresa, não vai mais rolar"
    - "/yes"
  expect:
    forgotten: ["Gramado"]
