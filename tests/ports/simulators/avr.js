// node avr.js uno|mega IMAGE.bin [BOOTLOADER.bin]: an Arduino in avr8js. Bytes arrive at the line's
// true rate, taken or not, so the core's receive buffer overflows as it would on a board.
const fs = require("node:fs");
const avr = require("avr8js");
const serve = require("./serve");

const HERTZ = 16e6;
const UNTOUCHED = 0xa5;
// A sketch that reads the clock is waiting, so each reading may take this many cycles more. That
// spares most of the simulation, and only makes the sketch slower to empty its buffer.
const WAITING_CYCLES = 1300;
const CHIPS = {
  uno: { flash: 0x8000, ram: 0x800, eeprom: 0x400, timerVector: 0x20 },
  mega: {
    flash: 0x40000,
    bootloader: 0x3e000,
    ram: 0x2100,
    eeprom: 0x1000,
    usart: {
      rxCompleteInterrupt: 0x32,
      dataRegisterEmptyInterrupt: 0x34,
      txCompleteInterrupt: 0x36,
    },
    timerVector: 0x2e,
  },
};

class Arduino {
  toBoard = [];
  toHost = [];
  waiting = false;
  writesUntilCut = Infinity;

  constructor(chip, image, bootloader) {
    this.chip = chip;
    this.flash = new Uint8Array(chip.flash).fill(0xff);
    this.flash.set(image);
    this.start = bootloader ? chip.bootloader : 0;
    if (bootloader) this.flash.set(bootloader, this.start);
    this.eeprom = new Uint8Array(chip.eeprom).fill(0xff);
    this.reset();
  }

  // Opening the port pulses the reset pin, which leaves the RAM as it was.
  opened() {
    const ram = this.cpu.data.subarray(0x200);
    this.reset();
    this.cpu.data.set(ram, 0x200);
    this.toBoard.length = this.toHost.length = 0;
  }

  reset() {
    const cpu = (this.cpu = new avr.CPU(new Uint16Array(this.flash.buffer), this.chip.ram));
    cpu.data.fill(UNTOUCHED, 0x200);
    cpu.pc = this.start / 2;
    this.addClock(cpu);
    new avr.AVREEPROM(cpu, {
      readMemory: (address) => this.eeprom[address],
      eraseMemory: (address) => this.writeEeprom(cpu, address, 0xff),
      writeMemory: (address, value) => this.writeEeprom(cpu, address, value),
    });
    this.usart = new avr.AVRUSART(cpu, { ...avr.usart0Config, ...this.chip.usart }, HERTZ);
    // avr8js drops a waiting byte when this register is written, as the core does while it sends.
    const control = avr.usart0Config.UCSRB;
    const writeControl = cpu.writeHooks[control];
    cpu.writeHooks[control] = (value) => writeControl(value, cpu.data[control] & ~0x10);
    this.usart.onByteTransmit = (byte) => this.toHost.push(byte);
  }

  // Timer 0 as the core sets it up for millis(). The library's own costs an event every 64 cycles.
  addClock(cpu) {
    const { TCNT, TIFR, TIMSK } = avr.timer0Config;
    const [DIVIDER, PERIOD] = [64, 64 * 256];
    const overflow = {
      address: this.chip.timerVector,
      flagRegister: TIFR,
      flagMask: 1,
      enableRegister: TIMSK,
      enableMask: 1,
    };
    let since = 0;
    const wrap = () => {
      since += PERIOD;
      cpu.setInterruptFlag(overflow);
      cpu.addClockEvent(wrap, since + PERIOD - cpu.cycles);
    };
    cpu.addClockEvent(wrap, PERIOD);
    cpu.readHooks[TCNT] = () => {
      this.waiting = true;
      return Math.min(255, Math.floor((cpu.cycles - since) / DIVIDER));
    };
  }

  writeEeprom(cpu, address, value) {
    if (cpu !== this.cpu) return;
    this.eeprom[address] = value;
    if (--this.writesUntilCut === 0) this.reset();
  }

  // Each byte takes two steps, an erase and a write.
  cutPowerAfter(steps) {
    this.writesUntilCut = steps;
  }

  readEeprom() {
    return [...this.eeprom];
  }

  // The longest stretch of RAM that neither the data nor the stack has reached.
  spareRam() {
    let longest = 0;
    let run = 0;
    for (const byte of this.cpu.data) {
      run = byte === UNTOUCHED ? run + 1 : 0;
      longest = Math.max(longest, run);
    }
    return longest;
  }

  runMillisecond() {
    const { cpu, usart, toBoard, toHost } = this;
    const sent = toHost.length;
    let waited = false;
    for (const end = cpu.cycles + HERTZ / 1000; cpu.cycles < end && cpu === this.cpu; ) {
      if (toBoard.length && !usart.rxBusy) usart.writeByte(toBoard.shift());
      for (let i = 0; i < 16; i++) {
        const wasEnabled = cpu.interruptsEnabled;
        avr.avrInstruction(cpu);
        // A chip runs one more instruction after interrupts are enabled, and avr8js does not. GCC
        // uses it to write the stack pointer's second byte.
        if (wasEnabled || !cpu.interruptsEnabled) cpu.tick();
      }
      if (this.waiting && cpu.interruptsEnabled && cpu.nextInterrupt < 0) {
        const untilEvent = (cpu.nextClockEvent?.cycles ?? Infinity) - cpu.cycles;
        cpu.cycles += Math.max(0, Math.min(WAITING_CYCLES, untilEvent));
        [this.waiting, waited] = [false, true];
      }
    }
    return !waited || usart.rxBusy || toBoard.length > 0 || toHost.length > sent;
  }
}

const [chip, ...files] = process.argv.slice(2);
serve(new Arduino(CHIPS[chip], ...files.map((file) => fs.readFileSync(file))));
