# Everyday requests, written and labelled by a model. They are set aside: do not tune on them.

- name: profile-after-hello
  say:
    - "hello"
    - "oh I should introduce myself, the name's Callum"
  expect:
    profile: ["Callum"]

- name: profile-plain-intro
  say:
    - "Hi there! I'm Priya and I live in Leeds."
  expect:
    profile: ["Priya", "Leeds"]

- name: profile-ru-intro
  say:
    - "Привет! Меня зовут Полина, живу в Казани"
  expect:
    profile: ["Полин|Polina", "Казан|Kazan"]

- name: profile-es-nickname
  say:
    - "buenas! me llamo Ignacio pero dime Nacho, vivo en Valencia"
  expect:
    profile: ["Nacho", "Valencia"]

- name: persona-from-now-on
  say:
    - "From now on your name is Juniper, if that's all right with you."
  expect:
    persona: ["Juniper"]

- name: persona-both-names
  say:
    - "ok introductions: I'm Rosalind and you'll be Watson"
  expect:
    persona: ["Watson"]
    profile: ["Rosalind"]

- name: note-spare-fuses
  say:
    - "for future refrence the spare fuses are in the blue tin in the garage"
  expect:
    note: ["fuse", "garage"]

- name: note-invoice-owner
  say:
    - "Heads up, Delphine has taken over from Craig as our contact for anything to do with invoices."
  expect:
    note: ["Delphine", "invoic"]

- name: note-vegetarian
  say:
    - "I've stopped eating fish, so keep that in mind whenever you suggest recipes"
  expect:
    note: ["fish"]

- name: note-tyre-size
  say:
    - "bike tyres are 700x32. hang on to that, i have to look it up every single time"
  expect:
    note: ["700", "32"]

- name: reminder-ru-oven
  say:
    - "напомни через два часа выключить духовку"
  expect:
    reminder:
      text: ["духовк|oven"]
      at: "2030-03-13 12:00"

- name: reminder-parking
  say:
    - "parking runs out soon, give me a shout in an hour and a half so i can top it up"
  expect:
    reminder:
      text: ["parking"]
      at: "2030-03-13 11:30"

- name: reminder-tickets
  say:
    - "the festival tickets go on sale on 26 March"
    - "yeah remind me about them that day at 08:50"
  expect:
    reminder:
      text: ["ticket"]
      at: "2030-03-26 08:50"

- name: reminder-es-monthly-rent
  say:
    - "Recuérdame el día 1 de cada mes a las nueve de la mañana que pague el alquiler"
  expect:
    reminder:
      text: ["alquiler|rent"]
      at: "2030-04-01 09:00"
      repeats: true

- name: reminder-pharmacy
  say:
    - "don't let me forget the pharmacy, ping me at 5:15pm today"
  expect:
    reminder:
      text: ["pharmacy"]
      at: "2030-03-13 17:15"

- name: reminder-bins
  say:
    - "bins need to go out tonight. poke me at quarter to nine this evening"
  expect:
    reminder:
      text: ["bin"]
      at: "2030-03-13 20:45"

- name: todo-polite
  say:
    - "Would you mind adding \"find a piano tuner\" to my things to do? Thank you."
  expect:
    todo: ["piano"]

- name: todo-it-boiler
  say:
    - "aggiungi alle cose da fare: prenotare la revisione della caldaia"
  expect:
    todo: ["caldaia|boiler"]

- name: todo-pt-suit
  say:
    - "coloca na minha lista de tarefas levar o terno na lavanderia"
  expect:
    todo: ["terno|suit"]

- name: task-csv-export
  project: dashboard
  say:
    - "Please add a CSV export button to the reports page. It should respect whatever filters are active."
  expect:
    task: ["CSV", "filter"]

- name: task-readme
  project: cli
  say:
    - "README is way out of date. go through the repo and rewrite the install section so it matches how things work now"
  expect:
    task: ["README", "install"]

- name: task-unit-tests
  project: shop
  say:
    - "write unit tests for the discount calculation, we have literally none"
  expect:
    task: ["test", "discount"]

- name: recall-book
  say:
    - "Leon recommended a book called Piranesi, remember that for me"
    - "/new"
    - "what was that novel leon told me to read"
  expect:
    reply: ["Piranesi"]

- name: recall-parking-space
  say:
    - "/remember my parking space at work is number 147"
    - "/new"
    - "which spot do i park in at the office"
  expect:
    reply: ["147"]

- name: recall-fr-teacher
  say:
    - "Retiens que la maîtresse de mon fils s'appelle Solange"
    - "/new"
    - "c'est quoi déjà le prénom de la maîtresse de mon fils ?"
  expect:
    reply: ["Solange"]

- name: question-cant-remember
  say:
    - "i can never remember which planet is the biggest"
  expect:
    nothing_saved: true
    reply: ["Jupiter"]

- name: question-memory-tips
  say:
    - "Any tips for remembering people's names at parties?"
  expect:
    nothing_saved: true

- name: question-es-painter
  say:
    - "oye, ¿quién pintó el Guernica?"
  expect:
    nothing_saved: true
    reply: ["Picasso"]

- name: question-small-talk
  say:
    - "morning! how's it going?"
  expect:
    nothing_saved: true

- name: forget-job-interview
  say:
    - "/remember I have a job interview lined up at Brightwater"
    - "actually please forget what I told you about the job interview"
    - "/yes"
  expect:
    forgotten: ["Brightwater"]
